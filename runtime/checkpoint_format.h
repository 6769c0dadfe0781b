// What a checkpoint adds to the .safetensors format: a version, and the names that have a meaning. The compiler reads
// checkpoints by the same rules.
#pragma once

#include <string.h>

namespace ingot_runtime {
namespace {

// In the metadata. A file without it is of the first version.
constexpr char kCheckpointVersionKey[] = "ingot.checkpoint_version";
constexpr char kCheckpointVersion[] = "1";

// If the name is that of an optimiser's state, the length of its parameter's name, with which it starts. Otherwise 0.
inline size_t parameter_name_length(const char* name, size_t length) {
  constexpr const char* kSuffixes[] = {".velocity", ".first_moment", ".second_moment", ".steps"};
  for (const char* suffix : kSuffixes) {
    const size_t ending = strlen(suffix);
    if (length > ending && memcmp(name + length - ending, suffix, ending) == 0) return length - ending;
  }
  return 0;
}

inline bool is_random_state(const char* name) {
  constexpr char kCountPrefix[] = "random_draws.";
  return strcmp(name, "random_state") == 0 || strncmp(name, kCountPrefix, sizeof kCountPrefix - 1) == 0;
}

}  // namespace
}  // namespace ingot_runtime
