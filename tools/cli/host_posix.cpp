#include <unistd.h>

#include <array>
#include <csignal>

#include "tools/cli/commands.h"
#include "tools/cli/host.h"

namespace ingot::cli {
namespace {

void report_crash(int) {
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, kCrashMessage.data(), kCrashMessage.size());
  ::_exit(kBug);
}

}  // namespace

std::vector<std::string> start_program(int count, char** words) { return {words + 1, words + count}; }

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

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

}  // namespace ingot::cli
