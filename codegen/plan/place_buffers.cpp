// Finds each buffer's lifetime, and gives it a place.
#include <limits>
#include <set>

#include "codegen/plan/program.h"

namespace ingot::codegen {
namespace {

// Scalars that a loop touches go on the stack, from where the C++ compiler moves them into registers.
constexpr std::int64_t kLargestOnStack = 16;
constexpr int kMostOnStack = 128;

struct Lifetime {
  int first = -1;
  int last = -1;
  bool in_loop = false;
  std::set<Step*> strands;  // That touch it, with null for the steps outside all.
};

class Timeline {
 public:
  explicit Timeline(Program& program) : lifetimes(program.buffers.size()) {
    for (std::size_t id = 0; id < lifetimes.size(); ++id) {
      if (program.buffers[id].kind == Buffer::Kind::input) lifetimes[id].first = 0;
    }
    walk(program.steps);
  }

  std::vector<Lifetime> lifetimes;
  std::vector<const Step*> steps = {nullptr};  // At each time.

 private:
  void mention(const Step& step) {
    ++now_;
    steps.push_back(&step);
    for (const BufferId id : step.buffers) {
      Lifetime& lifetime = lifetimes[id];
      if (lifetime.first < 0) lifetime.first = now_;
      lifetime.last = now_;
      lifetime.strands.insert(strand_);
      if (strand_ != nullptr) in_strands_.push_back(id);
      lifetime.in_loop = lifetime.in_loop || !loops_.empty();
      for (auto& [start, from_before] : loops_) {
        if (lifetime.first <= start) from_before.push_back(id);
      }
    }
  }

  // All that any strand touches is alive for as long as they run.
  void walk_together(Steps& strands) {
    const int start = now_ + 1;
    for (Step& strand : strands) {
      strand_ = &strand;
      walk(strand.first);
    }
    strand_ = nullptr;
    for (const BufferId id : std::exchange(in_strands_, {})) {
      lifetimes[id].first = std::min(lifetimes[id].first, start);
      lifetimes[id].last = now_;
    }
  }

  void walk(Steps& steps) {
    for (Step& step : steps) {
      if (step.kind == Step::Kind::together) {
        walk_together(step.first);
        continue;
      }
      if (step.kind != Step::Kind::loop) {
        mention(step);
        walk(step.first);
        walk(step.second);
        continue;
      }
      loops_.emplace_back(now_, std::vector<BufferId>());
      walk(step.first);
      mention(step);
      walk(step.second);
      // What comes into a loop from before it is needed again on the next trip.
      for (const BufferId id : loops_.back().second) lifetimes[id].last = now_;
      loops_.pop_back();
    }
  }

  int now_ = 0;
  Step* strand_ = nullptr;
  std::vector<BufferId> in_strands_;
  std::vector<std::pair<int, std::vector<BufferId>>> loops_;
};

// Each input goes above all that is alive with it, so a caller who keeps the inputs elsewhere needs no room for them.
// The arena is turned upside down if that leaves them lower.
void hold_inputs(Program& program, const Timeline& timeline, const std::vector<Allocation>& allocations,
                 OffsetPlan& plan) {
  const auto size = [&](const Dim& bytes) { return aligned(bytes, program.alignment).value(); };
  const auto above = [&](const Ints& offsets) {
    Ints places;
    std::int64_t end = 0;
    for (std::size_t id = 0; id < program.buffers.size(); ++id) {
      if (program.buffers[id].kind != Buffer::Kind::input) continue;
      for (std::size_t i = 0; i < allocations.size(); ++i) {
        if (allocations[i].first <= timeline.lifetimes[id].last)
          end = std::max(end, offsets[i] + size(allocations[i].bytes));
      }
      places.push_back(std::exchange(end, end + size(program.buffers[id].bytes)));
    }
    return std::pair(std::max(end, plan.bytes), places);
  };
  Ints turned = plan.offsets;
  for (std::size_t i = 0; i < turned.size(); ++i) turned[i] = plan.bytes - turned[i] - size(allocations[i].bytes);
  if (above(turned).first < above(plan.offsets).first) plan.offsets = turned;
  std::tie(program.bytes_with_inputs, program.input_offsets) = above(plan.offsets);
}

}  // namespace

void place_buffers(Program& program, const PlanOptions& options) {
  const bool on_device = options.on_device;
  const Timeline timeline(program);
  std::vector<Allocation> fixed, open;
  std::vector<Buffer*> fixed_buffers, open_buffers;
  int on_stack = 0;
  for (std::size_t id = 0; id < program.buffers.size(); ++id) {
    Buffer& buffer = program.buffers[id];
    const Lifetime& lifetime = timeline.lifetimes[id];
    const bool is_output = buffer.kind == Buffer::Kind::output;
    const bool crosses = buffer.has_strings || (on_device && (is_output || buffer.kind == Buffer::Kind::input));
    if (lifetime.last < 0 || (buffer.kind != Buffer::Kind::temporary && !buffer.staged && !crosses)) continue;
    const bool is_fixed = buffer.bytes.is_constant();
    if (is_fixed && !on_device && !crosses && !is_output && lifetime.in_loop &&
        buffer.bytes.value() <= kLargestOnStack && lifetime.strands.size() == 1 && on_stack++ < kMostOnStack) {
      Step* const strand = *lifetime.strands.begin();
      buffer.place = Buffer::Place::stack;
      buffer.in_strand = strand != nullptr;
      if (strand != nullptr) strand->buffers.push_back(static_cast<BufferId>(id));
      continue;
    }
    buffer.place = is_fixed ? Buffer::Place::offset : Buffer::Place::slot;
    (is_fixed ? fixed : open)
        .push_back({buffer.bytes, lifetime.first, is_output ? std::numeric_limits<int>::max() : lifetime.last});
    (is_fixed ? fixed_buffers : open_buffers).push_back(&buffer);
  }

  OffsetPlan offsets = plan_offsets(fixed, program.alignment);
  if (options.holds_inputs && program.input_sizes.empty() && open.empty())
    hold_inputs(program, timeline, fixed, offsets);
  program.peak = timeline.steps[offsets.peak];
  for (std::size_t i = 0; i < fixed.size(); ++i) fixed_buffers[i]->position = offsets.offsets[i];
  program.fixed_bytes = offsets.bytes;
  program.fixed_lower_bound = offsets.lower_bound;
  const SlotPlan slots = plan_slots(open);
  for (std::size_t i = 0; i < open.size(); ++i) open_buffers[i]->position = slots.slots[i];
  program.slot_bytes = slots.slot_bytes;
}

}  // namespace ingot::codegen
