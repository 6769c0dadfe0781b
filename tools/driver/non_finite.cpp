#include "tools/driver/non_finite.h"

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"

namespace ingot {
namespace {

// From the least sure sign of a fault to the surest.
enum class Oddity : std::uint8_t { none, minus_infinity, infinity, nan };

Oddity oddity_of(const Array& array) {
  Oddity worst = Oddity::none;
  for (std::int64_t i = 0; i < array.size() && holds_reals(array.dtype()); ++i) {
    const double x = array.real(i);
    if (!std::isfinite(x))
      worst = std::max(worst, std::isnan(x) ? Oddity::nan : x > 0 ? Oddity::infinity : Oddity::minus_infinity);
  }
  return worst;
}

const char* words_for(Oddity oddity) {
  return oddity == Oddity::nan ? "NaN" : oddity == Oddity::infinity ? "infinity" : "minus infinity";
}

class Watcher {
 public:
  // A layer is many nodes, and may get over an infinity among them. So only its last result counts.
  void see(Value value, const Array& array) {
    const Oddity oddity = seen_[value] = oddity_of(array);
    const Node* node = value.node();
    if (found || node == nullptr || node->inputs.empty() || !holds_reals(value.dtype())) return;
    if (node->location != layer_) finish_layer();
    layer_ = node->location;
    last_ = oddity;
    const Value worst = std::ranges::max(node->inputs, {}, [&](Value input) { return seen_[input]; });
    const bool passes_mask = oddity == Oddity::minus_infinity && seen_[worst] != Oddity::none;
    if (oddity == Oddity::none || passes_mask || cause_) return;
    const std::string source = worst.name().empty() ? "a constant" : fmt::format("'{}'", worst.name());
    cause_ = seen_[worst] <= Oddity::minus_infinity
                 ? fmt::format("it comes from {}", operator_name(*node))
                 : fmt::format("{} already holds {}", source, words_for(seen_[worst]));
  }

  void finish_layer() {
    if (!found && cause_ && last_ != Oddity::none)
      found.emplace(fmt::format("this is the first layer that gives {}", words_for(last_)), *cause_, layer_);
    cause_.reset();
  }

  std::optional<Error> found;

 private:
  ValueMap<Oddity> seen_;
  Location layer_;
  Oddity last_ = Oddity::none;
  std::optional<std::string> cause_;
};

}  // namespace

std::optional<Error> find_non_finite(const Module& module, const Graph& graph, const std::vector<Array>& inputs,
                                     std::int64_t calls) {
  Watcher watcher;
  Interpreter interpreter(module);
  interpreter.print = [](std::string_view) {};
  interpreter.observe = [&](Value value, const Array& array) { watcher.see(value, array); };
  for (std::int64_t i = 0; i < calls && !watcher.found; ++i) {
    try {
      interpreter.run(graph, inputs);
    } catch (const Error&) {
      if (!watcher.found) throw;  // Otherwise it is likely to be a consequence.
    }
    watcher.finish_layer();
  }
  return watcher.found;
}

}  // namespace ingot
