#include <csignal>

#include "tools/cli/commands.h"
#include "tools/cli/host.h"
// Its macros would change the headers above.
#include <io.h>
#include <windows.h>

#include "runtime/os/streams.h"

namespace ingot::cli {
namespace {

void report_crash(int) {
  DWORD written = 0;
  ::WriteFile(::GetStdHandle(STD_ERROR_HANDLE), kCrashMessage.data(), kCrashMessage.size(), &written, nullptr);
  ::TerminateProcess(::GetCurrentProcess(), kBug);
}

}  // namespace

std::vector<std::string> start_program(int count, char** words) {
  if (!ingot_runtime::start_program(count, words)) throw std::bad_alloc();
  return {words + 1, words + count};
}

// One that cannot take escape sequences does not count.
bool is_terminal(std::FILE* stream) {
  auto* const console = reinterpret_cast<HANDLE>(::_get_osfhandle(::_fileno(stream)));
  DWORD mode = 0;
  return ::GetConsoleMode(console, &mode) != 0 &&
         ::SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

void catch_crashes() {
  ULONG spare_stack = 1 << 16;  // The fault may be that the real one is full.
  ::SetThreadStackGuarantee(&spare_stack);
  ::SetUnhandledExceptionFilter([](EXCEPTION_POINTERS*) -> LONG { return report_crash(0), EXCEPTION_EXECUTE_HANDLER; });
  std::signal(SIGABRT, report_crash);
}

}  // namespace ingot::cli
