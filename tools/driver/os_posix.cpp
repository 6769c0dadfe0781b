#include <dlfcn.h>
#include <glib.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "compiler/support/error.h"
#include "tools/driver/os.h"

namespace ingot::os {
namespace {

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

void prepare_child(void* leads_group) {
  unblock_signals();  // Undoes on_interrupt.
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  if (*static_cast<bool*>(leads_group)) ::setpgid(0, 0);
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const std::string& folder, bool leads_group) {
  std::vector<const char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(word.c_str());
  words.push_back(nullptr);
  const auto flags = static_cast<GSpawnFlags>(G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                              G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CLOEXEC_PIPES);
  g_autoptr(GError) error = nullptr;
  GPid child = 0;
  int pipe = -1;
  if (g_spawn_async_with_pipes(folder.empty() ? nullptr : folder.c_str(), const_cast<char**>(words.data()), nullptr,
                               flags, prepare_child, &leads_group, &child, nullptr, &pipe, nullptr, &error) == 0)
    fail("cannot start '{}': {}", command.front(), error->message);
  process_ = child;
  group_ = leads_group ? -child : child;
  pipe_ = pipe;
}

Child::~Child() { ::close(static_cast<int>(pipe_)); }

std::string Child::read_to_end() const {
  std::string text;
  std::array<char, 1 << 12> buffer;
  for (;;) {
    const ssize_t count = ::read(static_cast<int>(pipe_), buffer.data(), buffer.size());
    if (count > 0) text.append(buffer.data(), count);
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
  }
}

int Child::wait() const {
  int status = 0;
  while (::waitpid(static_cast<pid_t>(process_), &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void Child::stop() const { ::kill(static_cast<pid_t>(group_), SIGTERM); }

void on_interrupt(void (*handler)(int signal)) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGHUP, SIGTERM}) {
    struct sigaction current{};
    ::sigaction(signal, nullptr, &current);
    if (current.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, handler] {
    for (int signal = 0; ::sigwait(&signals, &signal) == 0;) handler(signal);
  }).detach();
}

void end_by_interrupt(int signal) {
  unblock_signals();
  std::raise(signal);
}

void* load_library(const std::string& path, bool is_global) {
  return ::dlopen(path.c_str(), RTLD_NOW | (is_global ? RTLD_GLOBAL : RTLD_LOCAL));
}

std::string load_failure() { return ::dlerror(); }
void* find_symbol(void* library, const std::string& name) { return ::dlsym(library, name.c_str()); }
void unload_library(void* library) { ::dlclose(library); }

#ifdef __APPLE__
std::string describe_processor() {
  std::array<char, 256> name{};
  std::size_t bytes = name.size() - 1;
  ::sysctlbyname("machdep.cpu.brand_string", name.data(), &bytes, nullptr, 0);
  return name.data();
}
#else
std::string describe_processor() {
  std::ifstream info("/proc/cpuinfo");
  std::string description;
  // The first processor's entry ends at a blank line. Its clock rate changes from one moment to the next.
  for (std::string line; std::getline(info, line) && !line.empty();) {
    for (const char* key : {"vendor_id", "cpu family", "model", "flags", "Features", "CPU ", "isa"}) {
      if (line.starts_with(key)) description += line + "\n";
    }
  }
  return description;
}
#endif

std::string own_file() {
  Dl_info info{};
  std::filesystem::path path = ::dladdr(reinterpret_cast<const void*>(&own_file), &info) != 0 ? info.dli_fname : "";
#ifdef __linux__
  // For a program, glibc gives the word that it was started by.
  const std::string name = path.filename();
  if (!name.starts_with("libingot.") && !name.starts_with("_native.")) path = "/proc/self/exe";
#endif
  return std::filesystem::weakly_canonical(path);
}

}  // namespace ingot::os
