// Child processes, started without a shell, and the temporary folders that they work in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/common/scratch.h"

namespace ingot {

using Command = std::vector<std::string>;  // The program's path, then its arguments.

Command operator+(Command command, const Command& more);

struct ProcessResult {
  int status = 0;      // 128 plus the signal, if one ended the process.
  std::string output;  // Standard output and standard error together.
};

// Waits for the command to finish. Throws an Error if it cannot be started.
ProcessResult run_process(const Command& command, const std::string& working_folder = {});

// The command, and the start of what it printed.
std::string describe_failure(const Command& command, const ProcessResult& result);

// Whether a compiler was killed, or ran out of memory or disk space.
bool was_stopped(const ProcessResult& result);

// The absolute path of a program, looked for on PATH unless `name` has a slash.
std::optional<std::string> find_program(const std::string& name);

// The same for a tool that may be given with arguments, as in CXX="ccache g++".
std::optional<Command> find_tool(const std::string& text);

// Splits at spaces, honouring quotes and backslashes as a shell would, but expanding nothing. On Windows, a backslash
// is part of a path.
std::vector<std::string> split_words(const std::string& text);

std::string environment_variable(const char* name);  // Empty if it is not set.

// A new folder that is removed, with all that it holds, when this object goes. Those that killed processes have left
// beside it are removed first.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& parent = {});  // By default, in the system's place for them.
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }  // Absolute.
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
  std::optional<ScratchLock> lock_;
};

// Has an interrupt, a hang-up or a termination request stop the children and remove the temporary folders before it
// ends the program. Call it before any thread starts.
void clean_up_on_signals();

// While this exists, such a signal is only noted, so that work can stop at a good place. Another that comes over a
// second later is not held back.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

  bool has_arrived() const;
  void deliver() const;  // If one has arrived, ends the program by it.
};

}  // namespace ingot
