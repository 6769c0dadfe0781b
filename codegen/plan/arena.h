// The memory planner: pure functions from sizes and lifetimes to places in one arena.
#pragma once

#include <vector>

#include "codegen/target/target.h"

namespace ingot::codegen {

inline Dim aligned(const Dim& bytes, std::int64_t alignment) { return ceil_divide(bytes, alignment) * alignment; }

// A buffer that is needed from step `first` to step `last`, both included.
struct Allocation {
  Dim bytes;
  int first;
  int last;
};

struct OffsetPlan {
  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;
  std::int64_t lower_bound = 0;  // The most that is alive at one step.
  int peak = 0;                  // That step.
};

// For constant sizes. Each buffer goes into the tightest gap among those that it overlaps in time, taking the largest
// first or the earliest first, whichever needs less.
OffsetPlan plan_offsets(const std::vector<Allocation>& allocations, std::int64_t alignment = kAlignment);

struct SlotPlan {
  std::vector<int> slots;
  std::vector<Dim> slot_bytes;  // The largest of the slot's buffers.
};

// For open sizes: buffers that never overlap in time share a slot, and the slots are laid end to end at run time.
SlotPlan plan_slots(const std::vector<Allocation>& allocations);

}  // namespace ingot::codegen
