// Goes backwards from each slice that keeps a few positions of an axis. A value that is read only there is made only
// there, so a language model's last layer computes the scores of the last token alone.
#include <algorithm>

#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// `count` positions from `start`. A gather's one position may count from the end, and fails if it is out of range.
struct Stretch {
  std::int64_t axis;
  Dim start, count;
  bool is_gathered;

  Stretch along(std::int64_t other) const { return {other, start, count, is_gathered}; }
  friend bool operator==(const Stretch&, const Stretch&) = default;
};

// Its numbers mention no size but that of the axis, so they have values wherever a tensor with that axis does.
std::optional<Stretch> stretch_taken_by(const Node& node) {
  if (node.op == Op::gather && node.inputs.size() == 2 && element_count(node.inputs[1].shape()) == 1) {
    const Array* index = node.inputs[1].constant();
    const Dim start = index != nullptr ? index->integer(0) : node.inputs[1].known() ? (*node.inputs[1].known())[0] : 0;
    const bool is_known = (index != nullptr || node.inputs[1].known()) &&
                          (start.is_constant() || (node.inputs[0].shape()[node.axis()] - start).is_constant());
    return is_known ? std::optional(Stretch{node.axis(), start, 1, true}) : std::nullopt;
  }
  if (node.op != Op::slice) return std::nullopt;
  const auto [starts, shape, steps] = node.as<op::Slice>();
  std::optional<Stretch> found;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Dim& size = node.inputs[0].shape()[axis];
    if (shape[axis] == size && starts[axis] == 0 && steps[axis] == 1) continue;
    const Shape own = symbols_of(size);
    for (const Dim& number : {starts[axis], shape[axis]}) {
      if (!std::ranges::all_of(symbols_of(number), [&](const Dim& each) { return std::ranges::count(own, each) > 0; }))
        return std::nullopt;
    }
    if (found || steps[axis] != 1) return std::nullopt;
    found = {axis, starts[axis], shape[axis], false};
  }
  return found;
}

// For each input, the axis that the result's runs along, or -1 if all of it is needed. Nothing if the node cannot be
// trimmed.
std::optional<Ints> input_axes(const Node& node, std::int64_t axis) {
  const Shape& shape = node.output().shape();
  const auto own = [&](Value x) -> std::int64_t { return x.rank() > 0 && x.shape()[axis] == shape[axis] ? axis : -1; };
  if (node.op == Op::map) return mapped(node.inputs, own);
  if (node.op == Op::reduce) return Ints{axis};  // An axis that it reduces has size 1, and is never trimmed.
  if (node.op == Op::transpose) return Ints{node.as<op::Transpose>().axes[axis]};
  if (node.op == Op::dot && axis < std::ssize(shape) - 1) {
    const bool is_batch = axis < node.inputs[1].rank() - 2;
    return Ints{own(node.inputs[0]), is_batch ? own(node.inputs[1]) : -1};
  }
  if (node.op != Op::reshape) return std::nullopt;
  const Shape& from = node.inputs[0].shape();
  const Dim before = element_count(Shape(shape.begin(), shape.begin() + axis));
  for (std::int64_t at = 0; at < std::ssize(from); ++at) {
    if (from[at] == shape[axis] && element_count(Shape(from.begin(), from.begin() + at)) == before) return Ints{at};
  }
  return std::nullopt;
}

class Trimming {
 public:
  explicit Trimming(const Graph& graph) { search(graph.body); }

  bool saves_a_product() const { return saves_a_product_; }

  std::optional<Values> operator()(Rewriter& rewriter, const Node& node, const Values&) {
    Builder& builder = rewriter.builder();
    if (const std::optional<Stretch> taken = stretch_taken_by(node); taken && trimmed_.contains(node.inputs[0]))
      return Values{builder.reshape(trimmed_.at(node.inputs[0]), node.output().shape())};
    const auto found = node.outputs.size() == 1 ? needs_.find(node.output()) : needs_.end();
    const std::optional<Ints> axes =
        found != needs_.end() && found->second ? input_axes(node, found->second->axis) : std::nullopt;
    if (!axes) return std::nullopt;
    const Stretch& stretch = *found->second;
    Values inputs;
    for (const Value x : node.inputs) {
      const std::int64_t axis = (*axes)[inputs.size()];
      inputs.push_back(trimmed_.contains(x) ? trimmed_.at(x)
                       : axis < 0           ? rewriter[x]
                                            : cut(builder, rewriter[x], stretch.along(axis)));
    }
    Shape shape = node.output().shape();
    shape[stretch.axis] = stretch.count;
    trimmed_[node.output()] =
        node.op == Op::reshape ? builder.reshape(inputs[0], shape) : builder.add(node.op, inputs, node.attributes);
    return Values(1);
  }

 private:
  static Value cut(Builder& builder, Value x, const Stretch& stretch) {
    if (stretch.is_gathered)
      return builder.add(op::Gather{stretch.axis}, {x, builder.reshape(builder.size(stretch.start), {1})});
    Shape starts(x.rank()), shape = x.shape();
    std::tie(starts[stretch.axis], shape[stretch.axis]) = std::tie(stretch.start, stretch.count);
    return builder.slice(x, starts, shape, Ints(x.rank(), 1));
  }

  void need(Value x, std::optional<Stretch> stretch) {
    if (stretch && x.shape()[stretch->axis] == 1) stretch.reset();
    const auto [found, is_new] = needs_.try_emplace(x, stretch);
    if (found->second != stretch) found->second.reset();
  }

  void search(const Block& block) {
    for (const Value result : block.results) need(result, {});
    for (auto position = block.nodes.rbegin(); position != block.nodes.rend(); ++position) {
      const Node& node = **position;
      for (const Block& region : node.regions) search(region);
      const std::optional<Stretch> own = node.outputs.size() == 1 ? needs_[node.output()] : std::nullopt;
      const std::optional<Ints> axes = own ? input_axes(node, own->axis) : std::nullopt;
      saves_a_product_ = saves_a_product_ || (axes && node.op == Op::dot);
      const Values operands = operands_of(node);
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const bool passes_on = axes && (*axes)[i] >= 0;
        need(operands[i], passes_on ? own->along((*axes)[i]) : i == 0 ? stretch_taken_by(node) : std::nullopt);
      }
    }
  }

  std::unordered_map<Value, std::optional<Stretch>> needs_;  // Nothing stands for all of it.
  std::unordered_map<Value, Value> trimmed_;
  bool saves_a_product_ = false;
};

}  // namespace

Graph trim(Graph graph, const PassOptions& options) {
  if (!any_node(graph.body, Op::dot)) return graph;
  Trimming trimming(graph);
  return trimming.saves_a_product() ? prune(rewrite(graph, std::ref(trimming)), options) : std::move(graph);
}

}  // namespace ingot
