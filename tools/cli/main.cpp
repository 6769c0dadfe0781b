// The `ingot` program: runs one command, and turns each kind of failure into its exit status.
#include <cstdio>
#include <cstring>

#include "frontend/common/command_line.h"
#include "tools/cli/commands.h"
#include "tools/cli/host.h"
#include "tools/cli/terminal.h"
#include "tools/driver/gpu.h"
#include "tools/driver/worker.h"

namespace ingot::cli {
namespace {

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
  const int status = dispatch(start_program(count, words));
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
