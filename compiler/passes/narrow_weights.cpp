// The passes work on f32 weights, whatever a model stores. This one makes weights f16 or bf16 again where that changes
// none of them, behind a cast that their reader's load takes in. It does so where the model stores weights narrow, and
// where reading them is all that a node's time goes on.
#include "compiler/analysis/queries.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// x's elements before a cast widened them, in x's shape. Null unless only views and zero padding lie between.
Value before_widening(Builder& builder, Value x) {
  if (const Value narrow = widened_from(x)) return narrow;
  const Node* view = x.node();
  const bool pads =
      x.node_if(Op::pad) != nullptr && view->inputs[1].constant() != nullptr && *view->inputs[1].constant() == Array();
  if (view == nullptr || (!pads && trait_of(*view) != Trait::view)) return {};
  Values inputs = {before_widening(builder, view->inputs[0])};
  if (!inputs[0]) return {};
  if (pads) inputs.push_back(builder.scalar(inputs[0].dtype(), 0));
  return builder.add(view->op, inputs, view->attributes);
}

// A decoder's step reads each weight for one row. Such models are often trained in 16 bits, and exported in 32.
bool waits_for_memory(const Node& node) {
  constexpr std::int64_t kManyWeights = 1 << 17;
  if (node.op != Op::dot && node.op != Op::gather) return false;
  const Array* weights = node.inputs[node.op == Op::dot ? 1 : 0].constant();
  const Shape& shape = node.output().shape();
  return weights != nullptr && weights->size() >= kManyWeights &&
         (node.op == Op::gather || element_count(Shape(shape.begin(), shape.end() - 1)).low() <= 1);
}

class Narrowing {
 public:
  explicit Narrowing(const PassOptions& options) : options_(options) {}

  std::optional<Values> operator()(Rewriter& rewriter, const Node& node, Values inputs) {
    const bool contracts = trait_of(node) == Trait::contraction && !has_short_sums(node);
    if ((!contracts && node.op != Op::gather) || node.output().dtype() != DType::f32) return std::nullopt;
    Builder& builder = rewriter.builder();
    const Value left = contracts ? before_widening(builder, inputs[0]) : Value();
    Value& weights = inputs[contracts ? 1 : 0];
    const std::optional<Array> narrow = narrow_form(builder, weights, left, waits_for_memory(node));
    if (!narrow) return std::nullopt;
    const Value stored = builder.constant(*narrow);
    builder.label(stored, node.inputs[contracts ? 1 : 0].name());
    weights = builder.cast(stored, DType::f32);
    if (left) inputs[0] = builder.cast(left, DType::f32);
    return rewriter.copy(node, inputs);
  }

 private:
  // The left operand's type comes first, since a tile may then multiply without widening.
  std::optional<Array> narrow_form(Builder& builder, Value weights, Value left, bool takes_any) {
    const Array* wide = weights.constant();
    if (wide == nullptr) {
      // It was too large to fold.
      Value source = weights;
      while (source.node() != nullptr &&
             (source.node_if(Op::transpose) != nullptr || source.node_if(Op::reshape) != nullptr))
        source = source.node()->inputs[0];
      const Value stored = widened_from(source);
      return stored && stored.constant() != nullptr ? evaluate_constant(before_widening(builder, weights))
                                                    : std::nullopt;
    }
    std::vector<DType> types;
    if (left) types.push_back(left.dtype());
    if (wide->size() > kSmallElements)
      types.insert(types.end(), options_.weight_types.begin(), options_.weight_types.end());
    if (takes_any) types.insert(types.end(), {DType::bf16, DType::f16});
    for (const DType dtype : types) {
      const auto [found, is_new] = forms_.try_emplace({wide->data(), wide->size(), dtype});
      if (is_new) found->second = exactly_as(*wide, dtype);
      if (found->second) return found->second->reshaped(wide->shape());
    }
    return std::nullopt;
  }

  const PassOptions& options_;
  std::map<std::tuple<const std::byte*, std::int64_t, DType>, std::optional<Array>> forms_;
};

}  // namespace

Graph narrow_weights(Graph graph, const PassOptions& options) {
  const auto widens = [](const Node& node) {
    return (node.op == Op::map && widened_from(node.output())) || waits_for_memory(node);
  };
  if (!options.narrow_weights || (options.weight_types.empty() && !any_node(graph.body, widens))) return graph;
  Narrowing narrowing(options);
  return prune(rewrite(graph, std::ref(narrowing)), options);
}

}  // namespace ingot
