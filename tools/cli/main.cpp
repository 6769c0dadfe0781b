// The `ingot` program: runs one command, and turns each kind of failure into its exit status.
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "frontend/common/command_line.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/driver/gpu.h"
#include "tools/driver/worker.h"

namespace ingot::cli {
namespace {

void report_crash(int) {
  constexpr std::string_view kMessage =
      "\ningot: internal error: Ingot or its generated code crashed\n"
      "    this is a bug in Ingot: please report it, with the model and the command\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  ::_exit(kBug);
}

void catch_crashes() {
  static std::array<char, 1 << 16> spare_stack;  // The fault may be that the real one is full.
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  ::sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = report_crash;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    struct sigaction current{};
    ::sigaction(signal, nullptr, &current);
    if (current.sa_handler == SIG_DFL) ::sigaction(signal, &action, nullptr);  // A sanitizer's own says more.
  }
}

int dispatch(const std::vector<std::string>& words) {
  Arguments arguments = parse_arguments(words);
  if (!arguments.help.empty()) {
    write_output(arguments.help);
    return kDone;
  }
  arguments.load.on_warning = write_message;
  arguments.run.build.on_step = arguments.load.precision.on_step = show_progress;
  // A missing GPU is reported once, and before any model is read.
  if (arguments.runs_a_model() && arguments.run.build.device == Device::cuda) find_gpu(arguments.run.build.cuda.device);
  const std::map<std::string, int (*)(const Arguments&)> commands = {
      {"compile", compile}, {"run", run},   {"train", train},     {"check", check},
      {"bench", bench},     {"show", show}, {"convert", convert}, {"ops", ops},
  };
  return commands.at(arguments.command)(arguments);
}

int report(const Error& error, int status) {
  write_message(fmt::format("{}{}", error.location() ? "" : "ingot: ", error.report(as_flag)));
  return status;
}

int run_program(int count, char** words) try {
  catch_crashes();
  const int status = dispatch({words + 1, words + count});
  show_progress({});
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail("cannot write the output: {}", std::strerror(errno));
  return status;
} catch (const UsageError& error) {
  return report(error, kWrongUsage);
} catch (const Error& error) {
  return report(error, kFailed);
} catch (const std::bad_alloc&) {
  return report(Error("out of memory", "check the model's sizes, or bound open ones with --dim"), kFailed);
} catch (const std::exception& error) {
  write_message(describe_bug(error));
  return kBug;
}

}  // namespace
}  // namespace ingot::cli

int main(int count, char** words) {
  ingot::clean_up_on_signals();
  int status = ingot::cli::kBug;
  ingot::Worker([&] { status = ingot::cli::run_program(count, words); }).result.wait();
  return status;
}
