// Seeded random graphs with inputs to run them on, for checking one way of running a graph against another.
//
// A graph is numerically sound by construction. The generator bounds the size and the rounding error of every value,
// and only compares, rounds or sorts values that are exact. So each output has its own tolerance, which is often 0.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::testing {

using Arrays = std::vector<Array>;

struct RandomGraph {
  std::uint64_t seed;
  std::vector<Arrays> calls;       // The inputs of successive calls on one instance.
  std::vector<double> tolerances;  // Absolute, for each output.
};

struct RandomModule {
  Module module;
  std::vector<RandomGraph> graphs;  // One for each of the module's graphs, which share no variables.
};

// A seed gives the same graph whatever else is in the module.
RandomModule random_module(std::uint64_t first_seed, int count);

// The seeds that a test should try: these, unless INGOT_TEST_SEED or INGOT_TEST_COUNT says otherwise.
struct Seeds {
  std::uint64_t first;
  int count;
};
Seeds seeds_to_try(int count, std::uint64_t first = 0);

struct CallResult {
  Arrays outputs;
  std::string printed;
};

// Makes the calls in order on a new interpreter.
std::vector<CallResult> interpret(const Module& module, const Graph& graph, const std::vector<Arrays>& calls);

// The first difference in words, or nothing. NaN matches NaN, and the two zeros match each other.
std::string first_difference(const std::vector<CallResult>& expected, const std::vector<CallResult>& actual,
                             const std::vector<double>& tolerances);

// For a failure message: how to repeat it, and the graph as text.
std::string describe_seed(std::uint64_t seed);

}  // namespace ingot::testing
