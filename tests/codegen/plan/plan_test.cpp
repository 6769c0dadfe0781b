#include <doctest/doctest.h>

#include <random>

#include "codegen/cpu/plan.h"
#include "codegen/plan/program.h"
#include "compiler/passes/passes.h"
#include "frontend/language/text/text.h"

using namespace ingot;
using namespace ingot::codegen;

namespace {

struct Planned {
  Module module;
  Program program;

  explicit Planned(const std::string& source)
      : module(run_passes(parse_text(source), {})), program(plan_for_cpu(module, module.graph(), {})) {}

  // The copies of tensors that remain, leaving out scalars.
  int copies(const Steps& steps) const {
    int count = 0;
    for_each_step(steps, [&](const Step& step) {
      count += step.kind == Step::Kind::copy && step.buffers[0] != step.buffers[1] && step.bytes.high() > 8 ? 1 : 0;
    });
    return count;
  }
  int copies() const { return copies(program.steps); }
  int copies_in_loops() const {
    int count = 0;
    for (const Step& step : program.steps) count += step.kind == Step::Kind::loop ? copies(step.second) : 0;
    return count;
  }
};

bool overlap(std::int64_t a, std::int64_t a_end, std::int64_t b, std::int64_t b_end) { return a < b_end && b < a_end; }

}  // namespace

TEST_CASE("buffers that are alive together never share memory") {
  std::mt19937 random(7);
  const Dim n = Dim::symbol("n");
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<Allocation> fixed, open;
    for (int i = 0; i < 30; ++i) {
      const int first = static_cast<int>(random() % 40), last = first + static_cast<int>(random() % 8);
      fixed.push_back({1 + random() % 5000, first, last});
      open.push_back({n * (random() % 9) + random() % 900, first, last});
    }
    const OffsetPlan offsets = plan_offsets(fixed);
    const SlotPlan slots = plan_slots(open);
    const auto end = [&](std::size_t i) { return offsets.offsets[i] + fixed[i].bytes.value(); };
    bool sound = offsets.lower_bound <= offsets.bytes;
    for (std::size_t i = 0; i < fixed.size(); ++i) {
      sound = sound && offsets.offsets[i] % kAlignment == 0 && end(i) <= offsets.bytes;
      for (const std::int64_t size : {0, 5, 1000}) {
        sound = sound &&
                evaluate(open[i].bytes, {{"n", size}}) <= evaluate(slots.slot_bytes[slots.slots[i]], {{"n", size}});
      }
      for (std::size_t j = 0; j < i; ++j) {
        if (!overlap(fixed[i].first, fixed[i].last + 1, fixed[j].first, fixed[j].last + 1)) continue;
        sound = sound && !overlap(offsets.offsets[i], end(i), offsets.offsets[j], end(j)) &&
                slots.slots[i] != slots.slots[j];
      }
    }
    CHECK(sound);
  }
}

TEST_CASE("thousands of buffers alive at once are placed without a gap") {
  std::vector<Allocation> allocations;
  allocations.reserve(6000);
  for (int i = 0; i < 6000; ++i) allocations.push_back({64, i, i + 1999});
  const OffsetPlan plan = plan_offsets(allocations);
  CHECK(plan.bytes == 2000 * 64);
  CHECK(std::set(plan.offsets.begin() + 3000, plan.offsets.begin() + 5000).size() == 2000);
}

TEST_CASE("thousands of buffers of open size get a slot each, and no more") {
  const Dim n = Dim::symbol("n");
  std::vector<Allocation> allocations;
  allocations.reserve(6000);
  for (int i = 0; i < 6000; ++i) allocations.push_back({n * (1 + i % 7), i, i + 1999});
  const SlotPlan plan = plan_slots(allocations);
  CHECK(plan.slot_bytes.size() == 2000);
  std::vector<int> busy_until(plan.slot_bytes.size(), -1);
  bool sound = true;
  for (int i = 0; i < 6000; ++i) {
    sound = sound && std::exchange(busy_until[plan.slots[i]], allocations[i].last) < allocations[i].first &&
            evaluate(allocations[i].bytes, {{"n", 5}}) <= evaluate(plan.slot_bytes[plan.slots[i]], {{"n", 5}});
  }
  CHECK(sound);
}

TEST_CASE("a chain needs two buffers, which is its lower bound") {
  const OffsetPlan plan = plan_offsets({{640, 0, 1}, {640, 1, 2}, {640, 2, 3}, {640, 3, 4}});
  CHECK(plan.bytes == 1280);
  CHECK(plan.lower_bound == 1280);
}

TEST_CASE("an elementwise graph writes straight to its output") {
  const Planned planned("graph g(x: f32[n, 4]) -> (y) { y = reshape(exp(x), [n * 4]) }");
  CHECK(planned.copies() == 0);
  CHECK(planned.program.arena_bytes() == 0);
}

TEST_CASE("an output that could overwrite a needed input has room to be staged") {
  const Planned planned("graph g(x: f32[16, 16]) -> (y) { y = transpose(x) }");
  CHECK(planned.copies() == 0);
  CHECK(planned.program.arena_bytes() == 1024);
}

TEST_CASE("variables and carried tensors are updated in place") {
  CHECK(Planned("var v: f32[64] = 0\n graph g(x: f32[64]) -> (s) {\n v = v * 0.5 + x\n s = sum(v)\n}").copies() == 0);
  CHECK(Planned("var v: f32[9, 64] = 0\n graph g(i: i64, x: f32[64]) -> (s) {\n v[i] = x\n s = sum(v)\n}").copies() ==
        0);
  CHECK(Planned(R"(graph g(x: f32[n]) -> (y) {
    y = zeros_like(x)
    for i in range(0, n) {
      if x[i] > 0 { y[i] = x[i] }
    }
  })")
            .copies_in_loops() == 0);
}

TEST_CASE("a carried tensor grows in place") {
  CHECK(Planned(R"(graph g(x: f32[1, 64]) -> (y) {
    c = x
    for k in range(0, 9) { c = concatenate([c, x * c[0]], axis=0) }
    y = sum(c)
  })")
            .copies_in_loops() == 0);
}

TEST_CASE("a copy stays where the old value is still needed") {
  CHECK(Planned("var v: f32[64] = 0\n graph g(x: f32[64]) -> (old) {\n old = v\n v = x * 2\n}").copies() > 0);
  CHECK(Planned(R"(graph g(a: f32[64], b: f32[64], n: i64) -> (p, q) {
    p, q = a, b
    for i in range(0, n) { p, q = q, p }
  })")
            .copies_in_loops() == 3);
}
