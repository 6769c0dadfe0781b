#include "tools/driver/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cctype>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "tools/driver/options.h"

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

// Returns 0, or the reason that the child could not be started.
int spawn(const Command& command, const std::string& working_folder, int output, pid_t& child) {
  Command words = command;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!working_folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, working_folder.c_str());

  // The child must not inherit the signals that clean_up_on_signals blocks.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  const std::lock_guard lock(outstanding().mutex);
  const int failure = posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  if (failure == 0) outstanding().children.insert(child);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t count = 0; (count = ::read(descriptor, buffer.data(), buffer.size())) != 0;) {
    if (count < 0 && errno != EINTR) break;
    if (count > 0) text.append(buffer.data(), count);
  }
  return text;
}

void end_by(int signal) {
  const std::lock_guard lock(outstanding().mutex);
  for (const pid_t child : outstanding().children) ::kill(child, SIGTERM);
  std::error_code ignored;
  for (const std::string& folder : outstanding().folders) fs::remove_all(folder, ignored);
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, signal);
  ::pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
  ::raise(signal);
}

bool is_program(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && ::access(path.c_str(), X_OK) == 0;
}

}  // namespace

Command operator+(Command command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

ProcessResult run_process(const Command& command, const std::string& working_folder) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot start '{}': {}", command.front(), std::strerror(errno));
  pid_t child = 0;
  const int failure = spawn(command, working_folder, ends[1], child);
  ::close(ends[1]);
  std::string output = read_to_end(ends[0]);
  ::close(ends[0]);
  if (failure != 0) fail("cannot start '{}': {}", command.front(), std::strerror(failure));

  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  const std::lock_guard lock(outstanding().mutex);
  outstanding().children.erase(child);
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
  if (name.find('/') != std::string::npos) {
    return is_program(name) ? std::optional(fs::absolute(name).string()) : std::nullopt;
  }
  const std::string folders = std::getenv("PATH") != nullptr ? environment_variable("PATH") : "/usr/bin:/bin";
  for (std::size_t start = 0; start <= folders.size();) {
    const std::size_t end = std::min(folders.find(':', start), folders.size());
    const fs::path candidate = fs::path(folders.substr(start, end - start)) / name;
    if (is_program(candidate)) return fs::absolute(candidate).string();
    start = end + 1;
  }
  return {};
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
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '\\' && quote != '\'' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) throw UsageError(fmt::format("a quote is not closed in: {}", text));
  return words;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

TemporaryFolder::TemporaryFolder(const std::string& parent) {
  std::string place = parent.empty() ? environment_variable("TMPDIR") : parent;
  if (place.empty()) place = "/tmp";
  remove_abandoned(place);
  const std::lock_guard lock(outstanding().mutex);
  do {
    path_ = fs::absolute(place) / fmt::format("{}XXXXXX", kScratchFolderPrefix);
    if (::mkdtemp(path_.data()) == nullptr) fail("cannot write in the folder '{}': {}", place, std::strerror(errno));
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
