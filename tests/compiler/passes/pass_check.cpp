#include "tests/compiler/passes/pass_check.h"

#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "compiler/ir/primitive.h"
#include "compiler/ir/verify.h"
#include "frontend/language/text/text.h"
#include "tests/support/random/random_graph.h"

namespace ingot::testing {
namespace {

// Integers are from 0 to 3, so that they can be indices and counts.
Array random_array(std::mt19937& random, DType dtype, const Ints& shape, bool special, double unit = 1) {
  const double specials[] = {NAN, HUGE_VAL, -HUGE_VAL, 0.0, -0.0};
  Array array(dtype, shape);
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (!is_float(dtype)) {
      array.set_integer(i, random() % (dtype == DType::boolean ? 2 : 4));
    } else if (special && random() % 2 == 0) {
      array.set_real(i, specials[random() % std::size(specials)]);
    } else {
      array.set_real(i, (static_cast<double>(random() % 32) - 15.5) / 16 * unit);
    }
  }
  return array;
}

std::string outline(const Block& block) {
  std::string text;
  for (const auto& node : block.nodes) {
    if (node->op == Op::constant) continue;
    text += (text.empty() ? "" : " ") + (node->op == Op::conv ? "conv" : operator_name(*node));
    for (const Block& region : node->regions) text += " {" + outline(region) + "}";
  }
  return text;
}

bool zeros_agree(const Array& a, const Array& b) {
  for (std::int64_t i = 0; i < a.size(); ++i) {
    if (a.real(i) == 0 && std::signbit(a.real(i)) != std::signbit(b.real(i))) return false;
  }
  return true;
}

}  // namespace

Module parse_with_weights(const std::string& source, double unit) {
  ReadOptions options;
  for (int i = 0; i <= 9; ++i) {
    options.bindings[i == 0 ? "w" : fmt::format("w{}", i)] = [i, unit](const Type& type) {
      std::mt19937 random(i);
      return random_array(random, type.dtype, evaluate(type.shape), false, unit);
    };
  }
  return parse_text(source, options);
}

std::string outline(const Graph& graph) { return outline(graph.body); }

void check_equivalent(const Module& before, const Module& after, double tolerance) {
  const Graph& graph = before.graph();
  std::mt19937 random(1);
  std::vector<Arrays> calls;
  for (const std::int64_t size : {4, 7, 5, 9, 4, 6}) {
    Sizes sizes;
    for (const Dim& symbol : parameter_symbols(graph.body)) sizes[symbol.as_symbol()->name] = size;
    const bool special = tolerance == 0 && calls.size() >= 3;
    Arrays& inputs = calls.emplace_back();
    for (const Value input : graph.body.parameters) {
      inputs.push_back(random_array(random, input.dtype(), evaluate(input.shape(), sizes), special));
    }
  }
  const std::vector<CallResult> expected = interpret(before, graph, calls);
  const std::vector<CallResult> actual = interpret(after, after.graph(), calls);
  const std::string difference = first_difference(expected, actual, std::vector(graph.body.results.size(), tolerance));
  REQUIRE_MESSAGE(difference.empty(), difference);
  for (std::size_t call = 0; call < calls.size() && tolerance == 0; ++call) {
    for (std::size_t i = 0; i < expected[call].outputs.size(); ++i) {
      CHECK(zeros_agree(expected[call].outputs[i], actual[call].outputs[i]));
    }
  }
}

Module transformed(const std::string& source, const Transform& transform, double tolerance) {
  const Module before = parse_with_weights(source);
  Module after{before.variables};
  after.graphs.push_back(transform(before.graph()));
  verify(after);
  check_equivalent(before, after, tolerance);
  return after;
}

void check_cases(const Transform& transform, const std::vector<PassCase>& cases, double tolerance) {
  for (const PassCase& each : cases) {
    INFO(each.source);
    std::string found;
    CHECK_NOTHROW(found = outline(transformed(each.source, transform, tolerance).graph()));
    CHECK(found == each.expected);
  }
}

}  // namespace ingot::testing
