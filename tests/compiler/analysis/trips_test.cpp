#include "compiler/analysis/trips.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "frontend/language/text/text.h"

namespace ingot {
namespace {

Module counting_loop(const std::string& start, const std::string& condition, const std::string& step) {
  return parse_text(
      fmt::format("graph f(x: f32[n]) -> (trips) {{\n trips = i64(0)\n i = {}\n"
                  "while {} {{\n trips = trips + 1\n {}\n }}\n}}",
                  start, condition, step));
}

Trips trips_of(const Module& module) {
  const auto& nodes = module.graph().body.nodes;
  return count_trips(**std::ranges::find_if(nodes, [](const auto& node) { return node->op == Op::while_; }));
}

TEST_CASE("a count of trips is what the loop makes, whichever way it is written") {
  struct Case {
    const char *start, *condition, *step;
    bool is_exact;
  };
  for (const auto& [start, condition, step, is_exact] : std::initializer_list<Case>{
           {"i64(0)", "i < n", "i = i + 1", true},
           {"i64(0)", "n > i", "i = 3 + i", true},
           {"i64(2)", "i <= n", "i = i + 2", true},
           {"i64(n)", "i > 0", "i = i - 1", true},
           {"i64(n)", "i >= 1", "i = i - 4", true},
           {"i64(0)", "i + 2 < n", "i = i + 1", true},
           {"i64(0)", "i < i64(u8(i8(-2)))", "i = i + 50", true},
           {"i64(0)", "i < i64(n > 1)", "i = i + 1", true},
           {"i64(0)", "i < n and sum(x) < 1", "i = i + 1", false},
       }) {
    const Module module = counting_loop(start, condition, step);
    const Trips trips = trips_of(module);
    INFO(std::string(condition));
    REQUIRE(trips.most);
    CHECK(trips.is_exact == is_exact);
    for (const std::int64_t n : {0, 1, 2, 7, 12}) {
      const std::vector<Array> inputs = {Array(DType::f32, {n})};
      CHECK(evaluate(trips.most.value_or(-1), bind_inputs(module.graph(), inputs)) ==
            Interpreter(module).run(module.graph(), inputs)[0].integer(0));
    }
  }
}

TEST_CASE("a loop that may never end has no most") {
  CHECK_FALSE(trips_of(counting_loop("i64(0)", "i != n", "i = i + 2")).most);
  CHECK_FALSE(trips_of(counting_loop("i64(0)", "i < n", "i = i - 1")).most);
  CHECK_FALSE(trips_of(counting_loop("i64(0)", "i < n or sum(x) < 1", "i = i + 1")).most);
  CHECK_FALSE(trips_of(counting_loop("i64(0)", "i < n", "if sum(x) < 1 { i = i + 1 }")).most);
}

}  // namespace
}  // namespace ingot
