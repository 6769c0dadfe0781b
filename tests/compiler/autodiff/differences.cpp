#include "tests/compiler/autodiff/differences.h"

#include <cmath>
#include <random>
#include <regex>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "frontend/language/text/text.h"

namespace ingot::testing {
namespace {

// Three graphs: a weighted sum of y; that sum's gradients; and the gradients of a weighted sum of those. Then pairs of
// graphs that reach the same results in other ways.
std::string source_of(const Function& function) {
  std::string names, firsts, seconds, total = "0.0", along, by_grad, by_jacobian, rows, scaled;
  const std::regex input(R"((\w+): f64)");
  for (std::sregex_iterator found(function.inputs.begin(), function.inputs.end(), input), end; found != end; ++found) {
    const std::string name = (*found)[1], comma = names.empty() ? "" : ", ";
    names += comma + name;
    firsts += fmt::format("{}d_{}", comma, name);
    seconds += fmt::format("{}dd_{}", comma, name);
    total += fmt::format(" + weighed(d_{})", name);
    along += fmt::format("{0}jvp(total_, weights({1}), {1})", comma, name);
    by_grad += fmt::format("{0}weighed(grad(total_, {1}))", comma, name);
    by_jacobian +=
        fmt::format("{0}weighed(ravel(weights(y)) @ reshape(jacobian(y, {1}), [y.size, {1}.size]))", comma, name);
    rows += fmt::format("{0}stack({1}, {1} * 0.9)", comma, name);
    scaled += fmt::format("{}{} * 0.9", comma, name);
  }
  return fmt::format(R"({0}
    private graph weights(y) -> (w) {{ w = reshape(cos(f64(arange(y.size)) * 1.7), y.shape) }}
    private graph weighed(y) -> (s) {{ s = sum(y * weights(y)) }}
    graph value({1}) -> (s) {{
      {2}
      s = weighed(y)
    }}
    graph first({1}) -> (t, {4}) {{
      {4} = grad(value({3}), {3})
      t = {6}
    }}
    graph second({1}) -> ({5}) {{
      t, {4} = first({3})
      {5} = grad(t, {3})
    }}
    graph forward({1}) -> (all) {{ total_ = value({3}); all = stack([{7}]) }}
    graph backward({1}) -> (all) {{ total_ = value({3}); all = stack([{8}]) }}
    graph whole({1}) -> (all) {{
      {2}
      all = stack([{9}])
    }}
    graph forward_of_first({1}) -> (all) {{ total_, {4} = first({3}); all = stack([{7}]) }}
    graph backward_of_first({1}) -> (all) {{ total_, {4} = first({3}); all = stack([{8}]) }}
    graph batched({1}) -> (all) {{ all, {4} = vmap(first, {10}) }}
    graph looped({1}) -> (all) {{ t, {4} = first({3}); u, {4} = first({11}); all = stack(t, u) }})",
                     function.declarations, function.inputs, function.body, names, firsts, seconds, total, along,
                     by_grad, by_jacobian, rows, scaled);
}

std::vector<Array> run(const Module& module, const std::string& graph, const std::vector<Array>& inputs) {
  return Interpreter(module).run(module.graph(graph), inputs);
}

}  // namespace

std::string check_derivatives(const Function& function, std::uint64_t seed) {
  const std::string source = source_of(function);
  try {
    const Module module = parse_text(source), optimised = run_passes(parse_text(source), {});
    std::mt19937_64 random(seed);
    const auto draw = [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; };
    std::vector<Array> inputs;
    for (const Value input : module.graph().body.parameters) {
      Array& array = inputs.emplace_back(DType::f64, evaluate(input.shape(), function.sizes));
      for (std::int64_t i = 0; i < array.size(); ++i)
        array.set_real(i, function.has_zeros && draw() < -0.3 ? 0 : draw());
    }
    for (const auto& [lower, higher] : {std::pair("value", "first"), std::pair("first", "second")}) {
      const std::vector<Array> plain = run(module, higher, inputs), fast = run(optimised, higher, inputs);
      for (std::size_t which = 0; which < inputs.size(); ++which) {
        // One random direction tests every element at once.
        constexpr double kStep = 1e-6;
        std::vector<Array> ahead = inputs, behind = inputs;
        ahead[which] = inputs[which].clone();
        behind[which] = inputs[which].clone();
        const std::size_t place = plain.size() - inputs.size() + which;
        if (plain[place].shape() != inputs[which].shape())
          return "a gradient has another shape than its input in\n" + source;
        double slopes[2] = {};
        for (std::int64_t i = 0; i < inputs[which].size(); ++i) {
          const double along = draw();
          ahead[which].set_real(i, inputs[which].real(i) + kStep * along);
          behind[which].set_real(i, inputs[which].real(i) - kStep * along);
          slopes[0] += plain[place].real(i) * along;
          slopes[1] += fast[place].real(i) * along;
        }
        const double high = run(module, lower, ahead)[0].real(0),
                     expected = (high - run(module, lower, behind)[0].real(0)) / (2 * kStep);
        for (const double slope : slopes) {
          if (std::abs(slope - expected) <= 1e-6 * (1 + std::abs(expected)) + 1e-8 * std::abs(high)) continue;
          return fmt::format("the {} derivative by input {} is {} as built and {} after the passes, not {}, in\n{}",
                             higher, which, slopes[0], slopes[1], expected, source);
        }
      }
    }
    for (const auto& [tried, trusted] :
         {std::pair("forward", "backward"), std::pair("whole", "backward"),
          std::pair("forward_of_first", "backward_of_first"), std::pair("batched", "looped")}) {
      const Array expected = run(module, trusted, inputs)[0];
      for (const Module* each : {&module, &optimised}) {
        const Array actual = run(*each, tried, inputs)[0];
        for (std::int64_t i = 0; i < expected.size(); ++i) {
          if (std::abs(actual.real(i) - expected.real(i)) <= 1e-9 * (1 + std::abs(expected.real(i)))) continue;
          return fmt::format("{} gives {} at {} where {} gives {}, in\n{}", tried, actual.real(i), i, trusted,
                             expected.real(i), source);
        }
      }
    }
  } catch (const std::exception& error) {
    return fmt::format("{} in\n{}", error.what(), source);
  }
  return {};
}

}  // namespace ingot::testing
