#include "tools/driver/process.h"

#include <glib.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <set>

#include "frontend/common/files.h"
#include "frontend/common/system.h"
#include "tools/driver/os.h"
#include "tools/driver/worker.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// What a signal must not leave behind.
struct Outstanding {
  std::mutex mutex;
  std::set<const os::Child*> children;
  std::set<std::string> folders;
  std::atomic<bool> defers = false;
  std::atomic<int> deferred = 0;
};

Outstanding& outstanding() {
  static auto* const state = new Outstanding;  // Never destroyed: the signal thread outlives main.
  return *state;
}

void end_by(int signal) {
  const std::lock_guard lock(outstanding().mutex);
  for (const os::Child* child : outstanding().children) child->stop();
  std::error_code ignored;
  for (const std::string& folder : outstanding().folders) fs::remove_all(folder, ignored);
  os::end_by_interrupt(signal);
}

void end_or_defer(int signal) {
  // `timeout` and other supervisors send one signal twice: to the process, and to its group.
  static const auto first = std::chrono::steady_clock::now();
  if (outstanding().deferred == 0 && outstanding().defers) {
    outstanding().deferred = signal;
  } else if (outstanding().deferred == 0 || std::chrono::steady_clock::now() - first >= std::chrono::seconds(1)) {
    end_by(signal);
  }
}

}  // namespace

Command operator+(Command command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

ProcessResult run_process(const Command& command, const std::string& working_folder) {
  const std::stop_token stop = stop_requests();
  std::unique_lock lock(outstanding().mutex);
  const os::Child child(command, working_folder, stop.stop_possible());
  outstanding().children.insert(&child);
  lock.unlock();
  const std::stop_callback on_stop(stop, [&] { child.stop(); });
  std::string output = child.read_to_end();
  const int status = child.wait();
  lock.lock();
  outstanding().children.erase(&child);
  throw_if_stopped();
  return {status, std::move(output)};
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
  return path != nullptr ? std::optional(text_of(fs::absolute(path))) : std::nullopt;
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
  std::string escaped;
  for (const char c : text) escaped.append(kOnWindows && c == '\\' ? 2 : 1, c);
  if (g_shell_parse_argv(escaped.c_str(), &count, &words, &error) == 0 && error->code != G_SHELL_ERROR_EMPTY_STRING)
    throw UsageError(fmt::format("a quote or a backslash is left open in: {}", text));
  return {words, words + count};
}

std::string environment_variable(const char* name) {
  const char* value = g_getenv(name);
  return value != nullptr ? value : "";
}

TemporaryFolder::TemporaryFolder(const std::string& parent) {
  const std::string place = parent.empty() ? g_get_tmp_dir() : parent;
  remove_abandoned(place);
  const std::lock_guard lock(outstanding().mutex);
  do {
    path_ = text_of(fs::absolute(place) / fmt::format("{}XXXXXX", kScratchFolderPrefix));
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

void clean_up_on_signals() { os::on_interrupt(end_or_defer); }

DeferredSignals::DeferredSignals() { outstanding().defers = true; }
DeferredSignals::~DeferredSignals() { outstanding().defers = false; }

bool DeferredSignals::has_arrived() const { return outstanding().deferred != 0; }

void DeferredSignals::deliver() const {
  if (!has_arrived()) return;
  std::fflush(nullptr);
  end_by(outstanding().deferred);
}

}  // namespace ingot
