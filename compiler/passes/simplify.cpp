// Runs the rule tables, and holds the rules that apply to any node and those for control flow and effects.
#include <algorithm>
#include <cstring>

#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/simplify_rules.h"

namespace ingot {
namespace {

// A replacement is simplified in turn, to this depth, which keeps the work for one node bounded on any graph.
constexpr int kDeepestReplacement = 12;
// Constants up to this many elements are computed here, where the other rules can use them at once.
constexpr std::int64_t kTinyElements = 64;

Value known_contents(Simplifier& simplifier, const Node& node) {
  const Value x = node.output();
  if (!x.known() || node.op == Op::sizes) return {};
  const Ints shape = evaluate(x.shape());
  if (is_static(*x.known())) {
    return simplifier.builder().constant(Array::from_integers(x.dtype(), shape, evaluate(*x.known())));
  }
  return x.dtype() == DType::i64 ? simplifier.builder().sizes(*x.known(), shape) : Value();
}

Value empty_result(Simplifier& simplifier, const Node& node) {
  const Shape& shape = node.output().shape();
  if (std::find(shape.begin(), shape.end(), Dim(0)) == shape.end()) return {};
  if (node.op == Op::broadcast && node.inputs[0].constant() && !is_static(shape)) return {};
  Ints fixed;
  for (const Dim& size : shape) fixed.push_back(size.is_constant() ? size.value() : 1);
  const Value empty = simplifier.builder().constant(Array(node.output().dtype(), fixed));
  return is_static(shape) ? empty : simplifier.broadcast(empty, shape);
}

Value tiny_constants(Simplifier& simplifier, const Node& node) {
  if (node.op == Op::broadcast || node.op == Op::iota) return {};
  std::vector<Array> inputs;
  for (const Value input : node.inputs) {
    if (!input.constant() || input.constant()->size() > kTinyElements) return {};
    inputs.push_back(*input.constant());
  }
  if (!is_evaluable(node) || element_count(node.output().shape()).value() > kTinyElements) return {};
  const std::optional<Array> result = try_evaluate(node, inputs);
  return result ? simplifier.builder().constant(*result) : Value();
}

// In the order that they are tried.
const std::vector<SimplifyRule>& all_rules() {
  static const std::vector<SimplifyRule> rules = [] {
    std::vector<SimplifyRule> list = {
        {"known-contents", std::nullopt, known_contents},
        {"empty-result", std::nullopt, empty_result},
        {"tiny-constants", std::nullopt, tiny_constants},
    };
    for (const auto table : {view_rules(), map_rules()}) list.insert(list.end(), table.begin(), table.end());
    return list;
  }();
  return rules;
}

// A replacement may show that sizes overflow, or can never fit, in code that is perhaps never reached.
Value attempt(const SimplifyRule& rule, Simplifier& simplifier, const Node& node) {
  try {
    return rule.apply(simplifier, node);
  } catch (const Error&) {
    return {};
  }
}

// These three need more than one node to look at, so they are not in the tables.
constexpr std::string_view kKnownBranch = "known-branch";
constexpr std::string_view kTrueAssertion = "true-assertion";
constexpr std::string_view kRepeatedRead = "repeated-read";

class Walk {
 public:
  explicit Walk(const RuleObserver& observe) : observe_(observe) {}

  std::optional<Values> operator()(Rewriter& rewriter, const Node& node, const Values& inputs) {
    if (!simplifier_) simplifier_.emplace(rewriter.builder(), observe_);
    if (node.op == Op::if_ && inputs[0].constant()) {
      return take_branch(rewriter, node, node.regions[inputs[0].constant()->integer(0) ? 0 : 1]);
    }
    if (!node.regions.empty()) return copy_control(rewriter, node, inputs);
    if (node.op == Op::assert_ && inputs[0].constant() && inputs[0].constant()->integer(0)) {
      observe_(kTrueAssertion);
      return Values{};
    }
    if (node.op == Op::write) variables_[node.variable()] = inputs[0];
    if (node.op == Op::read) {
      Value& current = variables_[node.variable()];
      if (current) {
        observe_(kRepeatedRead);
      } else {
        current = rewriter.copy(node, inputs)[0];
      }
      return Values{current};
    }
    if (node.outputs.size() != 1 || node.op == Op::constant || node.op == Op::all_reduce) return std::nullopt;
    return Values{simplifier_->add(node.op, inputs, node.attributes)};
  }

 private:
  Values take_branch(Rewriter& rewriter, const Node& node, const Block& branch) {
    observe_(kKnownBranch);
    Values results = rewriter.splice(branch, {});
    Builder& builder = rewriter.builder();
    // Later nodes still speak of the sizes that the `if` defined.
    for (const auto& [symbol, output, axis] : defined_symbols(node)) {
      const Dim& size = results[output].shape()[axis];
      if (size != symbol) builder.add_node(op::BindSize{symbol}, {builder.size(size)});
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Shape& shape = node.outputs[i].shape();
      if (results[i].shape() != shape) results[i] = simplifier_->reshape(results[i], shape);
    }
    return results;
  }

  Values copy_control(Rewriter& rewriter, const Node& node, const Values& inputs) {
    std::map<std::string, Value> outside = std::move(variables_);
    std::vector<Block> regions;
    for (const Block& region : node.regions) {
      variables_.clear();
      regions.push_back(rewriter.copy_region(region));
    }
    variables_ = std::move(outside);
    for (const std::string& name : written_variables(node)) variables_.erase(name);
    return rewriter.builder().add_node(node.op, inputs, node.attributes, std::move(regions));
  }

  const RuleObserver& observe_;
  std::optional<Simplifier> simplifier_;
  std::map<std::string, Value> variables_;  // What the open block last read from each, or wrote to it.
};

}  // namespace

Value Simplifier::add(Op op, Values inputs, Attributes attributes) {
  const Value plain = builder_.add(op, std::move(inputs), std::move(attributes));
  if (depth_ >= kDeepestReplacement) return plain;
  for (const SimplifyRule& rule : all_rules()) {
    if (rule.op && *rule.op != op) continue;
    ++depth_;
    const Value replacement = attempt(rule, *this, *plain.node());
    --depth_;
    // Sizes that are equal at run time may be written differently, and then the node has to stay.
    if (replacement && replacement.type() == plain.type()) {
      observe_(rule.name);
      return replacement;
    }
  }
  return plain;
}

Value Simplifier::slice(Value x, const Shape& starts, const Shape& shape, const Ints& steps) {
  return add(op::Slice{starts, shape, steps}, {x});
}

Value Simplifier::broadcast(Value x, const Shape& shape) {
  if (x.rank() != shape.size()) x = reshape(x, Shape(shape.size(), 1));
  return x.shape() == shape ? x : add(op::Broadcast{shape}, {x});
}

bool Simplifier::is_uniform(Value value) {
  const Array* array = value.constant();
  if (!array || array->size() == 0) return false;
  const auto [entry, is_new] = uniform_.try_emplace(value);
  if (is_new) {
    // Each element equals the next exactly if the array equals itself moved along by one.
    const std::int64_t step = size_of(array->dtype());
    entry->second = std::memcmp(array->data(), array->data() + step, array->byte_count() - step) == 0;
  }
  return entry->second;
}

std::vector<std::string_view> simplify_rule_names() {
  std::vector<std::string_view> names = {kKnownBranch, kTrueAssertion, kRepeatedRead};
  for (const SimplifyRule& rule : all_rules()) names.push_back(rule.name);
  return names;
}

Graph simplify_observed(Graph graph, const RuleObserver& observe) {
  bool changed = false;
  const RuleObserver note = [&](std::string_view rule) {
    changed = true;
    observe(rule);
  };
  Walk walk(note);
  // Keeping the old graph tells the pipeline that it need not simplify or verify it again.
  if (Graph result = rewrite(graph, std::ref(walk)); changed) graph = std::move(result);
  return prune(std::move(graph), {});
}

Graph simplify(Graph graph, const PassOptions& /*options*/) {
  return simplify_observed(std::move(graph), [](std::string_view) {});
}

}  // namespace ingot
