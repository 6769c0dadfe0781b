#include <cmath>
#include <cstdlib>

#include "compiler/interpreter/interpreter.h"
#include "frontend/language/text/text.h"
#include "tests/support/random/random_graph.h"

namespace ingot::testing {
namespace {

std::string first_difference(const Array& expected, const Array& actual, double tolerance) {
  if (expected.type() != actual.type()) {
    return fmt::format("is {}, not {}", to_string(actual.type()), to_string(expected.type()));
  }
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    if (is_float(expected.dtype())) {
      const double a = expected.real(i);
      const double b = actual.real(i);
      if (a == b || std::abs(a - b) <= tolerance || (std::isnan(a) && std::isnan(b))) continue;
    } else if (expected.integer(i) == actual.integer(i)) {
      continue;
    }
    return fmt::format("{} has {} at {}, not {} within {}", to_string(actual.type()), element_to_string(actual, i), i,
                       element_to_string(expected, i), tolerance);
  }
  return {};
}

}  // namespace

Seeds seeds_to_try(int count, std::uint64_t first) {
  if (const char* text = std::getenv("INGOT_TEST_SEED")) first = std::stoull(text);
  if (const char* text = std::getenv("INGOT_TEST_COUNT")) count = std::stoi(text);
  return {first, count};
}

std::vector<CallResult> interpret(const Module& module, const Graph& graph, const std::vector<Arrays>& calls) {
  std::vector<CallResult> results;
  Interpreter interpreter(module);
  interpreter.print = [&](std::string_view line) { results.back().printed += line; };
  for (const Arrays& inputs : calls) {
    results.emplace_back();
    results.back().outputs = interpreter.run(graph, inputs);
  }
  return results;
}

std::string first_difference(const std::vector<CallResult>& expected, const std::vector<CallResult>& actual,
                             const std::vector<double>& tolerances) {
  if (expected.size() != actual.size()) return fmt::format("{} calls ran, not {}", actual.size(), expected.size());
  for (std::size_t call = 0; call < expected.size(); ++call) {
    if (expected[call].printed != actual[call].printed) {
      return fmt::format("call {} printed\n{}and not\n{}", call, actual[call].printed, expected[call].printed);
    }
    for (std::size_t i = 0; i < tolerances.size(); ++i) {
      const std::string difference =
          first_difference(expected[call].outputs.at(i), actual[call].outputs.at(i), tolerances[i]);
      if (!difference.empty()) return fmt::format("in call {}, output {} {}", call, i, difference);
    }
  }
  return {};
}

std::string describe_seed(std::uint64_t seed) {
  return fmt::format("repeat with INGOT_TEST_SEED={} INGOT_TEST_COUNT=1\n{}", seed,
                     print_text(random_module(seed, 1).module, "weights.safetensors").source);
}

}  // namespace ingot::testing
