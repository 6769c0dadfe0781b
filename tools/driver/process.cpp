#include "tools/driver/process.h"

#include <glib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <set>
#include <thread>

#include "compiler/support/error.h"
#include "tools/driver/worker.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// What a signal must not leave behind.
struct Outstanding {
  std::mutex mutex;
  std::set<pid_t> children;
  std::set<std::string> folders;
  std::atomic<bool> defers = false;
  std::atomic<int> deferred = 0;
};

Outstanding& outstanding() {
  static auto* const state = new Outstanding;  // Never destroyed: the signal thread outlives main.
  return *state;
}

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

// Undoes clean_up_on_signals. A child that may be stopped leads a group, so that its own children stop with it.
void prepare_child(void* leads_group) {
  unblock_signals();
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  if (*static_cast<bool*>(leads_group)) ::setpgid(0, 0);
}

std::string read_to_end(int pipe) {
  std::string text;
  std::array<char, 1 << 12> buffer;
  for (ssize_t count = 0; (count = ::read(pipe, buffer.data(), buffer.size())) > 0 || (count < 0 && errno == EINTR);)
    text.append(buffer.data(), std::max<ssize_t>(count, 0));
  ::close(pipe);
  return text;
}

void end_by(int signal) {
  const std::lock_guard lock(outstanding().mutex);
  for (const pid_t child : outstanding().children) ::kill(child, SIGTERM);
  std::error_code ignored;
  for (const std::string& folder : outstanding().folders) fs::remove_all(folder, ignored);
  unblock_signals();
  std::raise(signal);
}

}  // namespace

Command operator+(Command command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

ProcessResult run_process(const Command& command, const std::string& working_folder) {
  std::vector<const char*> words;
  for (const std::string& word : command) words.push_back(word.c_str());
  words.push_back(nullptr);
  const std::stop_token stop = stop_requests();
  bool leads_group = stop.stop_possible();
  const auto flags = static_cast<GSpawnFlags>(G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                              G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CLOEXEC_PIPES);
  g_autoptr(GError) error = nullptr;
  GPid child = 0;
  int pipe = -1, status = 0;
  std::unique_lock lock(outstanding().mutex);
  if (g_spawn_async_with_pipes(working_folder.empty() ? nullptr : working_folder.c_str(),
                               const_cast<char**>(words.data()), nullptr, flags, prepare_child, &leads_group, &child,
                               nullptr, &pipe, nullptr, &error) == 0)
    fail("cannot start '{}': {}", command.front(), error->message);
  outstanding().children.insert(child);
  lock.unlock();
  const std::stop_callback on_stop(stop, [child] { ::kill(-child, SIGTERM); });
  std::string output = read_to_end(pipe);
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  lock.lock();
  outstanding().children.erase(child);
  throw_if_stopped();
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), std::move(output)};
}

std::string describe_failure(const Command& command, const ProcessResult& result) {
  constexpr std::size_t kLongestOutput = 6000;
  std::string output = result.output.substr(0, kLongestOutput);
  while (output.ends_with('\n')) output.pop_back();
  return fmt::format("$ {}\n{}", join(command, " "),
                     output.empty() ? fmt::format("(exit status {})", result.status) : output);
}

bool was_stopped(const ProcessResult& result) {
  const auto says = [&](const char* text) { return result.output.find(text) != std::string::npos; };
  return result.status > 128 || says("Killed") || says("No space left") || says("out of memory");
}

std::optional<std::string> find_program(const std::string& name) {
  g_autofree char* path = g_find_program_in_path(name.c_str());
  return path != nullptr ? std::optional(fs::absolute(path).string()) : std::nullopt;
}

std::optional<Command> find_tool(const std::string& text) {
  if (const auto whole = find_program(text)) return Command{*whole};
  Command command = split_words(text);
  const auto program = command.empty() ? std::nullopt : find_program(command.front());
  if (!program) return {};
  command.front() = *program;
  return command;
}

std::vector<std::string> split_words(const std::string& text) {
  g_auto(GStrv) words = nullptr;
  g_autoptr(GError) error = nullptr;
  int count = 0;
  if (g_shell_parse_argv(text.c_str(), &count, &words, &error) == 0 && error->code != G_SHELL_ERROR_EMPTY_STRING)
    throw UsageError(fmt::format("a quote or a backslash is left open in: {}", text));
  return {words, words + count};
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

TemporaryFolder::TemporaryFolder(const std::string& parent) {
  const std::string place = parent.empty() ? g_get_tmp_dir() : parent;
  remove_abandoned(place);
  const std::lock_guard lock(outstanding().mutex);
  do {
    path_ = fs::absolute(place) / fmt::format("{}XXXXXX", kScratchFolderPrefix);
    if (g_mkdtemp(path_.data()) == nullptr) fail("cannot write in the folder '{}': {}", place, std::strerror(errno));
  } while (lock_.emplace(path_).came_too_late());
  outstanding().folders.insert(path_);
}

TemporaryFolder::~TemporaryFolder() {
  const std::lock_guard lock(outstanding().mutex);
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  outstanding().folders.erase(path_);
}

void clean_up_on_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGHUP, SIGTERM}) {
    struct sigaction current{};
    ::sigaction(signal, nullptr, &current);
    if (current.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int signal = 0;
    ::sigwait(&signals, &signal);
    if (outstanding().defers) {
      outstanding().deferred = signal;
      // `timeout` and other supervisors send one signal twice: to the process, and to its group.
      const auto first = std::chrono::steady_clock::now();
      while (std::chrono::steady_clock::now() - first < std::chrono::seconds(1)) ::sigwait(&signals, &signal);
    }
    end_by(signal);
  }).detach();
}

DeferredSignals::DeferredSignals() { outstanding().defers = true; }
DeferredSignals::~DeferredSignals() { outstanding().defers = false; }

bool DeferredSignals::has_arrived() const { return outstanding().deferred != 0; }

void DeferredSignals::deliver() const {
  if (!has_arrived()) return;
  std::fflush(nullptr);
  end_by(outstanding().deferred);
}

}  // namespace ingot
