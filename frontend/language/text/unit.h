// One graph file with its top-level names resolved, and the way from there to a module.
#pragma once

#include "frontend/common/formats.h"
#include "frontend/language/text/operand.h"

namespace ingot::text {

struct Unit;

struct Imported {
  std::string path;
  const Format* format = nullptr;
  std::unique_ptr<Unit> unit;  // Null for a model in another framework's format.
  TrainableNames trainable;    // Of such a model.
};

struct Unit {
  Source source;
  Program program;
  std::map<std::string, Operand> constants;
  std::map<std::string, std::size_t> variables;  // Places in Reading::variables.
  std::map<std::string, const GraphSyntax*> graphs;
  std::map<std::string, Imported> imports;
};

// What all the files of one module share while it is read.
struct Reading {
  const ReadOptions& options;
  std::vector<Variable> variables;
  std::vector<std::string> warnings;  // Held back, since a block that is built again takes its warnings with it.
  std::map<std::string, std::map<std::string, Array>> archives;  // The .safetensors files read so far.
  std::int64_t work = 0;
};

// Loads what the program imports, evaluates its top-level values and builds its public graphs.
Module build_module(Source source, Program program, const ReadOptions& options);

// Refuses an unknown name, operator or argument anywhere in the graph, even where no call would reach it.
void check_names(const Unit& unit, const GraphSyntax& graph);

}  // namespace ingot::text
