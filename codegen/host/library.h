// Puts a library's folder together, from the graphs and the code files that a target writes.
#pragma once

#include "codegen/host/graph_functions.h"

namespace ingot::codegen {

class LibraryWriter {
 public:
  LibraryWriter(const Module& module, Interface interface, const GenerateOptions& options);

  // Writes the size functions of the next graph, whose run function must follow.
  const GraphInterface& add_graph(const Program& program);

  // What a microcontroller's sources define before they include anything.
  std::string definitions() const;
  // The bytes of the variables and the arena.
  std::int64_t tensor_bytes() const { return variable_bytes_ + arena_bytes_; }
  // An #include of the runtime for each of `headers`.
  std::string includes(const std::vector<std::string_view>& headers) const;
  // Starts a file of kernels or graphs, up to its namespace.
  void open_code(const std::string& comment, const std::string& includes, CodeWriter& out) const;
  // The graphs' functions and their table, kGraphs.
  void write_graphs(CodeWriter& out) const;

  struct TargetText {
    std::vector<std::pair<std::string, std::string>> files;  // Their paths and texts.
    std::string_view calls_header;                           // Of the runtime, for N.api.cpp.
    std::string declarations;                                // Before that file's namespace.
    std::string code_choice;                                 // Inside it: kBaseline and choose_code().
    std::int64_t memory_bytes;                               // Of an instance with one thread.
    std::size_t device_functions = 0;
  };
  GeneratedLibrary finish(const TargetText& target);

  LibraryParts parts;
  bool short_indices = true;  // On a microcontroller, unless a graph needs more than 32 bits.

 private:
  std::string write_layout(std::size_t device_functions);
  std::string write_api(const TargetText& target, const std::string& layout, const std::string& model_hash) const;

  const Module& module_;
  Interface interface_;
  const GenerateOptions& options_;
  GeneratedLibrary result_;
  std::int64_t variable_bytes_ = 0, arena_bytes_ = 0, spare_bytes_ = 0;  // As in runtime/core/core.h's Layout.
};

}  // namespace ingot::codegen
