// What a checkpoint adds to the .safetensors format: a version, checksums, and the names that have a meaning. The
// compiler reads checkpoints by the same rules.
#pragma once

#include <stdint.h>

#include "../core/libc.h"

namespace ingot_runtime {
namespace {

// In the metadata. A file without it is of the first version.
constexpr char kCheckpointVersionKey[] = "ingot.checkpoint_version";
constexpr char kCheckpointVersion[] = "1";

// In the metadata of a checkpoint from `ingot train`: the run's settings and position.
constexpr char kTrainingKey[] = "ingot.training";

// In the metadata too, if at all: an entry for each tensor, in any order.
constexpr char kChecksumsKey[] = "ingot.checksums";

inline uint64_t hash_of(const void* data, size_t bytes) {
  uint64_t hash = bytes;
  const auto add = [&](uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  };
  const char* next = static_cast<const char*>(data);
  for (uint64_t word = 0; bytes >= sizeof word; next += sizeof word, bytes -= sizeof word) {
    memcpy(&word, next, sizeof word);
    add(word);
  }
  uint64_t rest = 0;
  if (bytes > 0) memcpy(&rest, next, bytes);
  add(rest);
  return hash;
}

// The hashes of a tensor's name and of its data, in hexadecimal.
struct Checksum {
  static constexpr size_t kDigits = 16, kLength = 2 * kDigits;

  Checksum(const char* name, const void* data, size_t bytes) {
    const uint64_t hashes[] = {hash_of(name, strlen(name)), hash_of(data, bytes)};
    for (size_t i = 0; i < kLength; ++i)
      text[i] = "0123456789abcdef"[hashes[i / kDigits] >> (60 - i % kDigits * 4) & 15];
  }

  // A tensor with no entry has nothing to contradict.
  bool contradicts(const char* entries, size_t length) const {
    for (size_t at = 0; at + kLength <= length; at += kLength) {
      if (memcmp(entries + at, text, kDigits) == 0) return memcmp(entries + at, text, kLength) != 0;
    }
    return false;
  }

  char text[kLength];
};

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
