// Checkpoints: the values of variables in a .safetensors file. docs/reference/checkpoints.md has the rules, which
// generated libraries follow too.
#pragma once

#include <set>

#include "compiler/ir/graph.h"
#include "frontend/arrays/arrays.h"

namespace ingot {

struct CheckpointLayout;

struct Checkpoint {
  std::string path;
  std::vector<NamedArray> tensors;
  Metadata metadata;

  bool is_ingots() const;  // Rather than any other .safetensors file.
};

// Throws an Error if the file is damaged, or in a newer version of the format.
Checkpoint read_checkpoint(const std::string& path);

// Writes each variable's `initial`. It is atomic and durable, and makes missing folders.
void write_checkpoint(const std::string& path, const std::vector<Variable>& variables, Metadata metadata = {});

// Throws the Error that writing there would, before any work is done.
void require_writable(const std::string& path);

std::set<std::string> tensor_names(const std::string& path);  // Of the checkpoint there.

// The names of the variables in which optimisers keep their state.
std::set<std::string> optimiser_state(const std::vector<Variable>& variables);

struct Leniency {
  std::set<std::string> optional;  // Variables that the checkpoint need not have.
  bool exact = false;              // Optimiser state and random state must match as well.
};

// Sets each variable's `initial`. A missing, extra or misfitting tensor is an Error, and then nothing changes.
void restore(const Checkpoint& checkpoint, std::vector<Variable>& variables, const Leniency& leniency = {});

// For a library with these variables, of a model that also has the `omitted` ones.
CheckpointLayout checkpoint_layout(const std::vector<Variable>& variables, const std::vector<Variable>& omitted);

}  // namespace ingot
