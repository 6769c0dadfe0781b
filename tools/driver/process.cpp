#include "tools/driver/process.h"

#include <gio/gio.h>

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

namespace ingot {
namespace {

namespace fs = std::filesystem;

// What a signal must not leave behind.
struct Outstanding {
  std::mutex mutex;
  std::set<pid_t> children;  // GLib would send a signal later, from a thread that may never get to it.
  std::set<std::string> folders;
  std::atomic<bool> defers = false;
  std::atomic<int> deferred = 0;
};

Outstanding& outstanding() {
  static auto* const state = new Outstanding;  // Never destroyed: the signal thread outlives main.
  return *state;
}

void unblock_signals(void*) {
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

void end_by(int signal) {
  const std::lock_guard lock(outstanding().mutex);
  for (const pid_t child : outstanding().children) ::kill(child, SIGTERM);
  std::error_code ignored;
  for (const std::string& folder : outstanding().folders) fs::remove_all(folder, ignored);
  unblock_signals(nullptr);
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
  g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(static_cast<GSubprocessFlags>(
      G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE | G_SUBPROCESS_FLAGS_INHERIT_FDS));
  g_subprocess_launcher_set_child_setup(launcher, unblock_signals, nullptr, nullptr);  // Undoes clean_up_on_signals.
  if (!working_folder.empty()) g_subprocess_launcher_set_cwd(launcher, working_folder.c_str());
  g_autoptr(GError) error = nullptr;
  std::unique_lock lock(outstanding().mutex);
  g_autoptr(GSubprocess) child = g_subprocess_launcher_spawnv(launcher, words.data(), &error);
  if (child == nullptr) fail("cannot start '{}': {}", command.front(), error->message);
  const char* identifier = g_subprocess_get_identifier(child);  // Null if it has already ended.
  const pid_t pid = identifier != nullptr ? std::atoi(identifier) : 0;
  if (pid > 0) outstanding().children.insert(pid);
  lock.unlock();
  g_autoptr(GBytes) output = nullptr;
  g_subprocess_communicate(child, nullptr, nullptr, &output, nullptr, &error);
  lock.lock();
  outstanding().children.erase(pid);
  if (error != nullptr) fail("cannot run '{}': {}", command.front(), error->message);
  return {g_subprocess_get_if_signaled(child) != 0 ? 128 + g_subprocess_get_term_sig(child)
                                                   : g_subprocess_get_exit_status(child),
          {static_cast<const char*>(g_bytes_get_data(output, nullptr)), g_bytes_get_size(output)}};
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
