// A .cpp file as a model. ingot-capture rewrites it, the system's compiler builds that into a program, and the program
// traces the graphs and writes them as text.
#pragma once

#include "frontend/common/read_options.h"
#include "tools/driver/process.h"

namespace ingot {

struct CppOptions {
  std::vector<std::string> include_folders;  // -I
  std::vector<std::string> definitions;      // -D: NAME or NAME=VALUE.
};

bool is_cpp_model(const std::string& path);

class CppModel {
 public:
  // Rewrites the file. `report` is given whatever the compilers and the program print.
  CppModel(std::string path, CppOptions options, std::function<void(const std::string&)> report);

  const std::string& source() const { return source_; }
  // Runs the program, unless it has run with the same ranges.
  Module read(const ReadOptions& options);

 private:
  Command flags() const;
  void build();
  void run(const Command& command, const std::string& folder, const std::string& failure,
           const std::string& hint) const;

  std::string path_;
  CppOptions options_;
  std::function<void(const std::string&)> report_;
  TemporaryFolder folder_;
  std::string source_;
  std::map<Command, std::string> traces_;  // The folder that each list of ranges was traced into.
};

}  // namespace ingot
