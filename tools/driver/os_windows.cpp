// GLib can start processes here too, but only through a helper program that would have to ship with Ingot.
#include <glib.h>
#include <windows.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "frontend/common/files.h"
#include "tools/driver/os.h"

namespace ingot::os {
namespace {

HANDLE as_handle(std::intptr_t number) { return reinterpret_cast<HANDLE>(number); }

std::string describe(DWORD code) {
  g_autofree char* text = g_win32_error_message(static_cast<gint>(code));
  return text;
}

// As the C runtime splits a command line: backslashes are doubled only where a quote follows.
std::string in_quotes(const std::string& word) {
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char c : word) {
    if (c == '"') text.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    text += c;
  }
  return text.append(backslashes, '\\') + '"';
}

std::wstring native(const std::string& path) { return std::filesystem::path(path).make_preferred(); }

}  // namespace

Child::Child(const std::vector<std::string>& command, const std::string& folder, bool /*leads_group*/) {
  std::wstring line = L'"' + native(command.front()) + L'"';
  for (std::size_t i = 1; i < command.size(); ++i) line += std::filesystem::path(" " + in_quotes(command[i])).native();

  SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
  HANDLE reading = nullptr, writing = nullptr;
  if (::CreatePipe(&reading, &writing, &inherited, 0) == 0) fail("cannot make a pipe: {}", describe(::GetLastError()));
  ::SetHandleInformation(reading, HANDLE_FLAG_INHERIT, 0);
  HANDLE nothing =
      ::CreateFileW(L"NUL", GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE, &inherited, OPEN_EXISTING, 0, nullptr);
  STARTUPINFOW start{.cb = sizeof start,
                     .dwFlags = STARTF_USESTDHANDLES,
                     .hStdInput = nothing,
                     .hStdOutput = writing,
                     .hStdError = writing};
  PROCESS_INFORMATION started{};
  const bool has_started =
      ::CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE, CREATE_SUSPENDED | CREATE_NO_WINDOW, nullptr,
                       folder.empty() ? nullptr : native(folder).c_str(), &start, &started) != 0;
  const DWORD cause = ::GetLastError();
  ::CloseHandle(nothing);
  ::CloseHandle(writing);
  if (!has_started) {
    ::CloseHandle(reading);
    fail("cannot start '{}': {}", command.front(), describe(cause));
  }
  HANDLE job = ::CreateJobObjectW(nullptr, nullptr);
  ::AssignProcessToJobObject(job, started.hProcess);
  ::ResumeThread(started.hThread);
  ::CloseHandle(started.hThread);
  process_ = reinterpret_cast<std::intptr_t>(started.hProcess);
  group_ = reinterpret_cast<std::intptr_t>(job);
  pipe_ = reinterpret_cast<std::intptr_t>(reading);
}

Child::~Child() {
  for (const std::intptr_t handle : {process_, group_, pipe_}) ::CloseHandle(as_handle(handle));
}

std::string Child::read_to_end() const {
  std::string text;
  std::array<char, 1 << 12> buffer;
  for (DWORD count = 0; ::ReadFile(as_handle(pipe_), buffer.data(), buffer.size(), &count, nullptr) != 0;)
    text.append(buffer.data(), count);
  std::erase(text, '\r');
  return text;
}

int Child::wait() const {
  DWORD status = 0;
  ::WaitForSingleObject(as_handle(process_), INFINITE);
  ::GetExitCodeProcess(as_handle(process_), &status);
  return status <= 255 ? static_cast<int>(status) : 128 + SIGSEGV;  // A crash gives the code of its exception.
}

void Child::stop() const {
  ::TerminateJobObject(as_handle(group_), 128 + SIGTERM);
  ::WaitForSingleObject(as_handle(process_), 1000);  // Until then, its working folder cannot be removed.
}

void on_interrupt(void (*handler)(int signal)) {
  static void (*given)(int);
  given = handler;
  ::SetConsoleCtrlHandler([](DWORD) -> BOOL { return given(SIGINT), TRUE; }, TRUE);
}

void end_by_interrupt(int) { ::TerminateProcess(::GetCurrentProcess(), STATUS_CONTROL_C_EXIT); }

// Only a whole path is taken from anywhere but the system's own folders.
void* load_library(const std::string& path, bool /*is_global*/) {
  const bool is_path = std::filesystem::path(path).has_parent_path();
  return ::LoadLibraryExW(native(is_path ? std::filesystem::absolute(path).string() : path).c_str(), nullptr,
                          is_path ? LOAD_WITH_ALTERED_SEARCH_PATH : LOAD_LIBRARY_SEARCH_SYSTEM32);
}

std::string load_failure() { return describe(::GetLastError()); }

void* find_symbol(void* library, const std::string& name) {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(library), name.c_str()));
}

void unload_library(void* library) { ::FreeLibrary(static_cast<HMODULE>(library)); }

std::string describe_processor() {
  constexpr DWORD kFeatures = 128;
  const char* const model = g_getenv("PROCESSOR_IDENTIFIER");
  std::string description = model != nullptr ? model : "";
  for (DWORD feature = 0; feature < kFeatures; ++feature)
    description += ::IsProcessorFeaturePresent(feature) != 0 ? '1' : '0';
  return description;
}

std::string own_file() {
  static const wchar_t kOwn = 0;
  HMODULE module = nullptr;
  ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, &kOwn,
                       &module);
  std::wstring path(1 << 15, L'\0');
  path.resize(::GetModuleFileNameW(module, path.data(), path.size()));
  return text_of(path);
}

}  // namespace ingot::os
