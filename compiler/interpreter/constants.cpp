// Evaluates the values that follow from constants alone, within a budget.
#include <algorithm>
#include <cstring>

#include "compiler/interpreter/declared_constant.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"
#include "compiler/support/limits.h"

namespace ingot {
namespace {

// Budgets count elements computed. Each element that is stored in a file adds a few, so weights of any size may pass.
constexpr double kArgumentBudget = 1 << 22;
constexpr double kDeclaredBudget = 1 << 26;
constexpr double kDrawnBudget = 1 << 30;  // A random number takes dozens of steps.
constexpr double kBudgetPerStoredElement = 16;
constexpr double kFlopsPerElement = 8;

struct Evaluation {
  std::optional<Array> array;
  bool too_costly = false;
};

double cost_of(const Node& node) {
  const auto elements = static_cast<double>(element_count(node.output().shape()).high());
  if (node.op == Op::constant) return -kBudgetPerStoredElement * elements;
  return elements + static_cast<double>(count_flops(node).high()) / kFlopsPerElement;
}

[[noreturn]] void fail_on_cost() {
  throw Error("this constant takes too long to compute when compiling",
              "save it in a file and load() it, or compute it inside a graph");
}

Evaluation evaluate_within(Value value, double budget) {
  std::unordered_map<Value, Array> found;
  for (Values pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    const Node* node = next.node();
    if (found.contains(next)) {
      pending.pop_back();
    } else if (next.known() && is_static(*next.known())) {
      found.emplace(next, Array::from_integers(next.dtype(), evaluate(next.shape()), evaluate(*next.known())));
    } else if (node == nullptr || primitive(node->op).evaluate == nullptr || has_symbolic_attribute(*node)) {
      return {};
    } else {
      std::vector<Array> inputs;
      for (const Value input : node->inputs) {
        if (const auto entry = found.find(input); entry != found.end()) {
          inputs.push_back(entry->second);
        } else {
          pending.push_back(input);
        }
      }
      if (inputs.size() < node->inputs.size()) continue;
      budget -= cost_of(*node);
      if (budget < 0) return {.too_costly = true};
      found.emplace(next, primitive(node->op).evaluate(*node, inputs, {}));
    }
  }
  return {found.at(value)};
}

}  // namespace

std::optional<Array> evaluate_constant(Value value) { return evaluate_within(value, kArgumentBudget).array; }

std::optional<Array> evaluate_declared_constant(Value value) {
  if (const Node* fill = value.node_if(Op::broadcast);
      fill && is_static(value.shape()) && element_count(fill->inputs[0].shape()) == 1) {
    if (const auto element = evaluate_constant(fill->inputs[0]))
      return repeat_element(*element, evaluate(value.shape()));
  }
  const Evaluation result = evaluate_within(value, kDeclaredBudget);
  if (!result.too_costly) return result.array;
  fail_on_cost();
}

void require_affordable(const Block& block) {
  double cost = 0;
  for_each_node(block, [&](const Node& node) {
    if (primitive(node.op).evaluate != nullptr) cost += cost_of(node);
  });
  if (cost > kDrawnBudget) fail_on_cost();
}

Array repeat_element(const Array& element, const Ints& shape) {
  // Zeros take no memory until they are written.
  constexpr std::int64_t kMostZeroBytes = std::int64_t{16} << 30;
  const std::int64_t width = element.byte_count();
  const bool zero = std::all_of(element.data(), element.data() + width, [](std::byte b) { return b == std::byte(); });
  const std::int64_t most = zero ? kMostZeroBytes : kMostImpliedBytes;
  if (element_count(shape) > most / width) {
    throw Error(fmt::format("a constant of shape {} takes more than {} GiB", to_string(shape), most >> 30),
                "check the shape, or make the tensor at run time with full()");
  }
  Array array(element.dtype(), shape);
  if (zero || array.size() == 0) return array;
  std::byte* data = array.mutable_data();
  std::memcpy(data, element.data(), width);
  for (std::int64_t done = width; done < array.byte_count(); done *= 2)
    std::memcpy(data + done, data, std::min(done, array.byte_count() - done));
  return array;
}

}  // namespace ingot
