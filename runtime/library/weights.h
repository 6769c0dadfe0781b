// Finds a model's weights, linked in or in a file, and checks that they are its own.
#pragma once

#include "../core/core.h"
#include "../formats/weights_format.h"
#include "../os/linking.h"

namespace ingot_runtime {
namespace {

// What a library knows of its weights.
struct WeightsSource {
  const void* linked;  // The whole file, or null if it is external.
  const char* file;
  const char* model_hash;
  uint64_t bytes;  // Of the constants.

  constexpr uint64_t file_bytes() const { return sizeof(WeightsHeader) + bytes + sizeof(WeightsChecksum); }
};

inline Status check_header(const WeightsSource& source, const char* file) {
  WeightsHeader header;
  memcpy(&header, file, sizeof header);
  if (memcmp(header.magic, kWeightsMagic, sizeof header.magic) != 0) return kWrongFile;
  if (header.version != kWeightsVersion) return kWrongVersion;
  return memcmp(header.model_hash, source.model_hash, sizeof header.model_hash) == 0 ? kOk : kWrongFile;
}

// Reading it all also brings in every page before the first call.
inline Status check_file(const WeightsSource& source, const char* file, size_t bytes) {
  if (bytes < sizeof(WeightsHeader)) return kDamagedFile;
  if (const Status status = check_header(source, file)) return status;
  if (bytes != source.file_bytes()) return kDamagedFile;
  WeightsChecksum found{};
  found.add(file + sizeof(WeightsHeader), static_cast<size_t>(source.bytes));
  return memcmp(&found, file + bytes - sizeof found, sizeof found) == 0 ? kOk : kDamagedFile;
}

#ifdef INGOT_MAPS_WEIGHTS
// From weights_file.h.
inline Status map_weights(const WeightsSource& source, const char* path, Core& self);
inline void unmap_weights(Core& self);
#endif

// Sets self.weights. release_weights is needed whatever the status.
template <typename Options>
inline Status find_weights(const WeightsSource& source, const Options& options, Core& self) {
  if (const char* const linked = static_cast<const char*>(source.linked)) {
#ifndef INGOT_MICRO
    // The assembler takes any file of the right name, so a stale one may have been linked.
    if (const Status status = check_header(source, linked)) return status;
    // This spares the first call its page faults. Larger weights are often tables, of which little is ever read.
    constexpr size_t kPage = 4096, kMostTouched = 16 << 20;
    const size_t touched = source.bytes <= kMostTouched ? static_cast<size_t>(source.file_bytes()) : 0;
    for (size_t i = 0; i < touched; i += kPage) __asm__ volatile("" : : "r"(linked[i]));
#endif
    self.weights = linked + sizeof(WeightsHeader);
    return kOk;
  }
  if (options.weights != nullptr) {
    self.weights = static_cast<const char*>(options.weights) + sizeof(WeightsHeader);
    return check_file(source, static_cast<const char*>(options.weights), options.weights_bytes);
  }
#ifdef INGOT_MAPS_WEIGHTS
  return map_weights(source, options.weights_path, self);
#else
  return kFileError;
#endif
}

inline void release_weights([[maybe_unused]] Core& self) {
#ifdef INGOT_MAPS_WEIGHTS
  unmap_weights(self);
#endif
}

}  // namespace
}  // namespace ingot_runtime
