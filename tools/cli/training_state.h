// What a checkpoint of `ingot train` holds in its metadata: which run it is of, and how far that has come.
#pragma once

#include "tools/cli/arguments.h"
#include "tools/driver/batches.h"
#include "tools/driver/checkpoint.h"

namespace ingot::cli {

struct TrainingState {
  // A resumed run must have the same.
  std::string graph;
  std::int64_t batch = 0;
  std::uint64_t seed = 0;
  bool shuffle = true;
  std::map<std::string, std::string> inputs;  // A digest of each one's data, or of what --bind gave it.

  // If these differ, the run goes on, but not to the bits of an unbroken one.
  std::string model;  // A digest of its files.
  std::string engine;

  std::int64_t steps = 0;
  std::vector<double> sums;  // Of each measure over the rows of the epoch so far.
  bool has_digests = true;   // If not, only the names of the inputs count.
};

// The state before the first step. What the arguments leave open is taken from `resumed`, if that is not null.
TrainingState starting_state(const Arguments& arguments, const LoadedModel& model, const Batches& batches,
                             const TrainingState* resumed);

Metadata to_metadata(const TrainingState& state);
bool has_training_state(const Metadata& metadata);
TrainingState state_of(const Checkpoint& checkpoint);  // Throws an Error unless `ingot train` wrote it.

// Throws an Error if `now` would not continue the run in the checkpoint at `path`, and warns if it would not exactly.
void require_same_run(const TrainingState& saved, const TrainingState& now, const std::string& path);

}  // namespace ingot::cli
