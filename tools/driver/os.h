// What differs between systems in starting processes, in being interrupted and in loading code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ingot::os {

// A process whose standard output and standard error go into one pipe.
class Child {
 public:
  // Throws an Error if it cannot be started. An empty `folder` is the working one. Only one thread at a time may start
  // a child. Stopping one that `leads_group` stops its own children too.
  Child(const std::vector<std::string>& command, const std::string& folder, bool leads_group);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  std::string read_to_end() const;
  int wait() const;  // The exit status, or 128 plus the signal that ended it.
  void stop() const;

 private:
  std::intptr_t process_ = 0, group_ = 0, pipe_ = 0;
};

// Has another thread call `handler` at each interrupt, hang-up or termination request. No thread may have started yet.
void on_interrupt(void (*handler)(int signal));
void end_by_interrupt(int signal);

// Null on failure, which load_failure() explains. Later libraries may use the symbols of one that `is_global`.
void* load_library(const std::string& path, bool is_global = false);
std::string load_failure();
void* find_symbol(void* library, const std::string& name);
void unload_library(void* library);

// Text that differs between processors for which a compiler's -march=native would.
std::string describe_processor();

std::string own_file();  // The program or the shared library that holds this code.

}  // namespace ingot::os
