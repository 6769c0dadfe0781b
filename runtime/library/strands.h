// Independent parts of a graph, each on one thread.
#pragma once

#include "instance.h"

namespace ingot_runtime {
namespace {

struct Strand {
  const void* data;
  int (*call)(const void* data, Instance& self);
};

template <typename Body>
inline int call_strand(const void* data, Instance& self) {
  return (*static_cast<const Body*>(data))(self);
}

// Each thread works on a copy of the instance that has no threads, and its own error. That of the first strand to fail
// is the one that counts, as on one thread.
struct Strands {
  Instance& self;
  const Strand* strands;
  Core start;
  Index failed;  // The first to fail so far, or the number of strands.
  int status;
  bool is_locked;

  static void run(const void* data, Index first, Index last, int) {
    Strands& all = **static_cast<Strands* const*>(data);
    Instance own{};
    static_cast<Core&>(own) = all.start;
    own.threads.extensions = all.self.threads.extensions;
    for (Index i = first; i < last; ++i) {
      const int status = all.strands[i].call(all.strands[i].data, own);
      if (status == kOk) continue;
      while (__atomic_test_and_set(&all.is_locked, __ATOMIC_ACQUIRE)) relax();
      if (i < all.failed) {
        all.failed = i;
        all.status = status;
        memcpy(all.self.error, own.error, sizeof own.error);
      }
      __atomic_clear(&all.is_locked, __ATOMIC_RELEASE);
      return;
    }
  }
};

INGOT_NOINLINE inline int run_strands(Instance& self, const Strand* strands, int count) {
  if (!INGOT_THREADS || self.thread_count() < 2) {
    int status = kOk;
    for (int i = 0; i < count && status == kOk; ++i) status = strands[i].call(strands[i].data, self);
    return status;
  }
  Strands all{self, strands, self, count, kOk, false};
  Strands* const shared = &all;
  self.threads.share(count, 2 * kLeastTaskWork, Strands::run, static_cast<const void*>(&shared));
  return all.status;
}

// Each body takes an Instance and gives a status.
template <typename... Bodies>
inline int side_by_side(Instance& self, const Bodies&... bodies) {
  const Strand strands[] = {{&bodies, call_strand<Bodies>}...};
  return run_strands(self, strands, sizeof...(bodies));
}

}  // namespace
}  // namespace ingot_runtime
