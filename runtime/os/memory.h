// Memory from the heap, and pages straight from the system.
#pragma once

#include "../core/libc.h"
#include "win32.h"

#if INGOT_FULL_SYSTEM && !defined(_WIN32)
#include <sys/mman.h>
#endif

namespace ingot_runtime {
namespace {

#if INGOT_HEAP
// Kernels stride through their tensors, so large pages save many misses in the TLB. The system may ignore the advice.
inline void* allocate(size_t bytes) {
  void* memory = malloc(bytes);
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kLargePage = 2 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(memory),
                  first = (start + kLargePage - 1) / kLargePage * kLargePage;
  const uintptr_t last = (start + bytes) / kLargePage * kLargePage;
  if (memory != nullptr && first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
  return memory;
}
inline void deallocate(void* memory) {
  if (memory != nullptr) free(memory);
}
#else
inline void* allocate(size_t) { return nullptr; }
inline void deallocate(void*) {}
#endif

#if INGOT_FILES
// Zeros from the system, since a library that was given its memory never calls malloc.
class Pages {
 public:
  explicit Pages(int64_t bytes) : bytes_(static_cast<size_t>(bytes + 1)) {
    if (static_cast<int64_t>(bytes_) != bytes + 1) return;
#ifdef _WIN32
    memory_ = VirtualAlloc(nullptr, bytes_, win32::kCommit | win32::kReserve, win32::kReadWritePages);
#else
    memory_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory_ == MAP_FAILED) memory_ = nullptr;
#endif
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
#ifdef _WIN32
    if (memory_ != nullptr) VirtualFree(memory_, 0, win32::kRelease);
#else
    if (memory_ != nullptr) munmap(memory_, bytes_);
#endif
  }

  char* data() const { return static_cast<char*>(memory_); }  // Null if there was not enough.

 private:
  size_t bytes_;
  void* memory_ = nullptr;
};
#endif

}  // namespace
}  // namespace ingot_runtime
