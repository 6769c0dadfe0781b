// The file that `bench --tune` writes and --tuning reads. docs/reference/command-line.md has its format.
#pragma once

#include "tools/driver/build.h"

namespace ingot {

// Throws an Error if writing there would replace one of the model's files, or any but an earlier tuning file.
void require_room_for_tuning(const std::string& path, const LoadedModel& model);

void write_tuning(const std::string& path, const Graph& graph, const BuildOptions& build, int threads);

// Sets the answers, and the graph to expect. Throws an Error if the file is for another processor. One that `runs` the
// model has its processor at hand.
void read_tuning(const std::string& path, bool runs, LoadOptions& load, BuildOptions& build);

// Throws an Error if the model lacks that graph.
void require_tuned_graph(LoadedModel& model, const LoadOptions& options);

}  // namespace ingot
