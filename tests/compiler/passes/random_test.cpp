// Properties that must hold for every random graph.
#include <doctest/doctest.h>

#include <set>

#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"
#include "compiler/primitives/scalar.h"
#include "frontend/language/json/json.h"
#include "tests/support/random/random_graph.h"

namespace ingot::testing {
namespace {

// `difference` returns what is wrong with the module of one seed, or nothing.
void for_each_seed(int count, const std::function<std::string(std::uint64_t)>& difference) {
  const Seeds seeds = seeds_to_try(count);
  for (std::uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    INFO("seed ", seed);
    std::string fault;
    try {
      fault = difference(seed);
    } catch (const std::exception& error) {
      fault = error.what();
    }
    CHECK_MESSAGE(fault.empty(), fault, "\n", describe_seed(seed));
  }
}

std::vector<CallResult> interpret(const Module& module, const RandomGraph& graph) {
  return testing::interpret(module, module.graph(), graph.calls);
}

Module without_size_checks(const Module& module) {
  Module result{module.variables};
  result.graphs.push_back(rewrite(module.graph(), [](Rewriter&, const Node& node, const Values&) {
    return node.op == Op::require ? std::optional(Values{}) : std::nullopt;
  }));
  return result;
}

TEST_CASE("optimised graphs compute what unoptimised ones do") {
  for_each_seed(250, [](std::uint64_t seed) {
    auto [module, graphs] = random_module(seed, 1);
    const std::vector<CallResult> expected = interpret(module, graphs[0]);
    const PassOptions options = {.optimise = seed % 11 != 10, .small = seed % 5 == 4, .strict = seed % 7 == 6};
    const Module optimised = run_passes(std::move(module), options);
    return first_difference(expected, interpret(optimised, graphs[0]), graphs[0].tolerances);
  });
}

TEST_CASE("printed graphs parse back to the same graph") {
  for_each_seed(120, [](std::uint64_t seed) -> std::string {
    auto [module, graphs] = random_module(seed, 1);
    const bool optimised = seed % 4 >= 2;
    if (optimised) module = run_passes(std::move(module), {});
    const auto print = [&](const Module& printed) { return seed % 2 == 0 ? print_text(printed) : print_json(printed); };
    const Module parsed = seed % 2 == 0 ? parse_text(print(module)) : parse_json(print(module));
    verify(parsed);
    // A pass leaves out a size check that earlier ones imply, and reading a reshape states it again.
    const auto shown = [&](const Module& each) { return optimised ? print(without_size_checks(each)) : print(each); };
    if (shown(parsed) != shown(module)) return "it prints differently:\n" + shown(module) + shown(parsed);
    return first_difference(interpret(module, graphs[0]), interpret(parsed, graphs[0]),
                            std::vector<double>(graphs[0].tolerances.size(), 0));
  });
}

TEST_CASE("random graphs draw on every primitive, scalar function and element type") {
  std::set<std::string, std::less<>> seen;
  for (const Graph& graph : random_module(0, 800).module.graphs) {
    for_each_node(prune(clone(graph), {}).body, [&](const Node& node) {
      seen.emplace(primitive(node.op).name);
      seen.insert(operator_name(node));
      for (const Value output : node.outputs) seen.emplace(name_of(output.dtype()));
    });
  }
  for (const Primitive& each : all_primitives()) {
    // The same graphs run on every target, and only the CPU has strings.
    if (each.op != Op::kernel && each.op != Op::strings)
      CHECK_MESSAGE(seen.contains(each.name), std::string(each.name));
  }
  for (const ScalarFunction& each : scalar_functions()) CHECK_MESSAGE(seen.contains(each.name), std::string(each.name));
  for (int dtype = 0; dtype <= static_cast<int>(DType::boolean); ++dtype) {
    CHECK(seen.contains(name_of(static_cast<DType>(dtype))));
  }
}

}  // namespace
}  // namespace ingot::testing
