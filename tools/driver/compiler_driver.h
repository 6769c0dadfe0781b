// A C++ compiler with the user's flags: what it builds for, and how each step of a build is spelled for it.
#pragma once

#include "tools/driver/toolchain.h"

namespace ingot {

class CompilerDriver {
 public:
  explicit CompilerDriver(const Toolchain& toolchain);

  const std::string& macros() const { return macros_; }  // Empty if it does not answer.
  bool defines(std::string_view macro) const;
  System system() const;
  std::string microcontroller() const;  // Empty unless it builds for one.

  // The compiler with every flag, in the order in which they win.
  Command command() const;
  // Each is what follows that command.
  Command compiling(const std::string& source, const std::string& object, bool is_for_archive) const;
  Command linking(const Command& inputs, const std::string& output, bool is_shared) const;

  Command archiver() const;

 private:
  void ask_for_macros();
  bool is_cl() const;
  bool is_zig() const;
  bool is_unix() const { return system() == System::elf || system() == System::apple; }
  Command processor_flags() const;
  Command spelled(const Command& flags) const;  // From GCC's spelling.

  Command compiler_;
  Command core_flags_;  // For a microcontroller that the user's flags do not name.
  Command user_flags_;
  std::string cpu_;
  std::string macros_;
};

// Whether the words start clang-cl, or Zig.
bool is_clang_cl(const Command& compiler);
bool is_zig(const Command& compiler);

}  // namespace ingot
