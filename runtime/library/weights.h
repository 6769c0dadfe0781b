// Finds a model's weights, linked in or in a file, and checks that they are its own.
#pragma once

#include "../core/core.h"
#include "../formats/weights_format.h"

#if INGOT_FILES && defined(INGOT_EXTERNAL_WEIGHTS)
#define INGOT_MAPS_WEIGHTS
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <stdio.h>
#else
#include <dlfcn.h>
#endif
#endif

// Defines the array `name` as the bytes of a file. As literals they would take minutes to compile.
#if defined(__APPLE__)
#define INGOT_INCLUDE_BYTES(name, file) \
  ".pushsection __TEXT,__const\n.p2align 6\n" name ":\n.incbin \"" file "\"\n.popsection"
#elif defined(__wasm__)
#define INGOT_INCLUDE_BYTES(name, file) \
  ".section .rodata." name ",\"\",@\n.p2align 6\n" name ":\n.incbin \"" file "\"\n.size " name ", . - " name "\n.text"
#else
#define INGOT_INCLUDE_BYTES(name, file) \
  ".pushsection .rodata." name ",\"a\"\n.p2align 6\n" name ":\n.incbin \"" file "\"\n.popsection"
#endif
#define INGOT_LINK_WEIGHTS(name, file)             \
  __asm__(INGOT_INCLUDE_BYTES(#name, file));       \
  extern "C" __attribute__((visibility("hidden"))) \
  const char name[] __asm__(#name)  // NOLINT(bugprone-macro-parentheses)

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
// The path of the shared library or program that holds this code, or nothing.
inline void find_own_path(char* path, size_t room) {
#ifdef __linux__
  // Unlike dladdr, this gives a path that outlasts a change of directory, and needs no libdl.
  FILE* maps = fopen("/proc/self/maps", "re");
  if (maps == nullptr) return;
  const auto own = reinterpret_cast<uintptr_t>(kWeightsMagic);
  const char* found = nullptr;
  while (found == nullptr && fgets(path, static_cast<int>(room), maps) != nullptr) {
    unsigned long first = 0, end = 0;
    if (sscanf(path, "%lx-%lx", &first, &end) == 2 && first <= own && own < end) found = strchr(path, '/');
  }
  fclose(maps);
  if (found == nullptr) found = "";
  memmove(path, found, strlen(found) + 1);
#else
  Dl_info own;
  if (dladdr(kWeightsMagic, &own) != 0 && strlen(own.dli_fname) < room)
    memcpy(path, own.dli_fname, strlen(own.dli_fname));
#endif
}

inline int open_beside_code(const char* name) {
  char path[4096] = {};
  find_own_path(path, sizeof path - 1 - strlen(name));
  char* const slash = strrchr(path, '/');
  if (slash != nullptr) memcpy(slash + 1, name, strlen(name) + 1);
  const int file = slash != nullptr ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  return file >= 0 ? file : open(name, O_RDONLY | O_CLOEXEC);
}

// Every instance that maps the file shares its pages.
inline Status map_weights(const WeightsSource& source, const char* path, Core& self) {
  const int file = path != nullptr ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : open_beside_code(source.file);
  if (file < 0) return kFileError;
  struct stat facts;
  const bool regular = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode);
  const size_t bytes = regular ? static_cast<size_t>(facts.st_size) : 0;
  void* const memory = bytes > 0 ? mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return regular && bytes == 0 ? kDamagedFile : kFileError;
  self.mapping = memory;
  self.mapped_bytes = bytes;
  self.weights = static_cast<const char*>(memory) + sizeof(WeightsHeader);
  return check_file(source, static_cast<const char*>(memory), bytes);
}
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
  if (self.mapping != nullptr) munmap(self.mapping, self.mapped_bytes);
#endif
}

}  // namespace
}  // namespace ingot_runtime
