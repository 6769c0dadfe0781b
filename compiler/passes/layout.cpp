// Convolutions work channels last, and models are mostly written channels first, so each convolution arrives between
// two transposes. This pass rewrites f(transpose(x)) as transpose(f'(x)), node after node, until each transpose meets
// its inverse before the next convolution.
//
// A layout is a permutation `axes` such that a value is transpose(stored, axes).
#include <algorithm>

#include "compiler/analysis/queries.h"
#include "compiler/analysis/settled.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// Below this, a window's taps are too short for a kernel to read one by one.
constexpr std::int64_t kThinChannels = 16;

// The inputs whose axes are the result's axes, for the primitives that can work in any layout. Otherwise none.
Values aligned_inputs(const Node& node, Values inputs) {
  switch (node.op) {
    case Op::map:
    case Op::concat:
      std::erase_if(inputs, [](Value input) { return input.rank() == 0; });
      return inputs;
    case Op::broadcast:
    case Op::slice:
    case Op::pad:
    case Op::gather:
    case Op::reduce:
    case Op::window:
    case Op::cumulative:
      return {inputs[0]};
    default:
      return {};
  }
}

// Where each value of the old graph stands relative to the contractions.
struct Surroundings {
  ValueSet after_conv;
  ValueSet in_epilogue;  // Only maps, reshapes and transposes lie between a contraction and it.
  ValueSet before_conv;
  std::unordered_map<Value, Ints> wanted;  // The layout in which it would reach a convolution with no transpose.

  explicit Surroundings(const Graph& graph) {
    std::vector<const Node*> nodes;
    for_each_node(graph.body, [&](const Node& node) {
      if (node.outputs.size() == 1) nodes.push_back(&node);
    });
    for (const Node* node : nodes) look_back(*node);
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) look_ahead(**node);
  }

 private:
  static bool only_rearranges(const Node& node) { return node.op == Op::transpose || node.op == Op::reshape; }
  static Values sources(const Node& node) {
    return only_rearranges(node) ? node.inputs : aligned_inputs(node, node.inputs);
  }

  void look_back(const Node& node) {
    if (node.op == Op::conv) after_conv.insert(node.output());
    if (node.op == Op::conv || node.op == Op::dot) in_epilogue.insert(node.output());
    for (const Value input : sources(node)) {
      if (after_conv.contains(input)) after_conv.insert(node.output());
      if (in_epilogue.contains(input) && (node.op == Op::map || only_rearranges(node)) &&
          element_count(input.shape()) == element_count(node.output().shape())) {
        in_epilogue.insert(node.output());
      }
    }
  }

  void look_ahead(const Node& node) {
    if (node.op == Op::conv) {
      before_conv.insert(node.inputs[0]);
      wanted[node.inputs[0]] = identity_permutation(node.inputs[0].rank());
    }
    if (!before_conv.contains(node.output())) return;
    const auto found = wanted.find(node.output());
    const std::optional<Ints> layout = found == wanted.end() ? std::nullopt : std::optional(found->second);
    for (const Value input : sources(node)) {
      before_conv.insert(input);
      if (!layout || input.rank() != node.output().rank()) continue;
      if (node.op == Op::transpose) {
        wanted.try_emplace(input, permute(*layout, inverse_permutation(node.as<op::Transpose>().axes)));
      } else if (node.op != Op::reshape) {
        wanted.try_emplace(input, *layout);
      } else if (const Ints channels_first = channels_first_layout(input.rank());
                 permute(node.output().shape(), channels_first) == input.shape() && node.output().rank() > 2) {
        // A convolution's own transpose, which became a reshape because of axes of size 1.
        wanted.try_emplace(input, permute(*layout, channels_first));
      }
    }
  }

  static Ints channels_first_layout(int rank) {
    Ints axes = identity_permutation(rank);
    if (rank > 2) std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
    return axes;
  }
};

Ints layout_of(Value x) {
  const Node* transpose = x.node_if(Op::transpose);
  return transpose ? transpose->as<op::Transpose>().axes : identity_permutation(x.rank());
}

// Adds a transpose, merged with any just before it, and as a reshape if it moves nothing.
Value transposed(Builder& builder, Value x, Ints axes) {
  if (const Node* inner = x.node_if(Op::transpose)) {
    axes = permute(layout_of(x), axes);
    x = inner->inputs[0];
  }
  if (!keeps_order(x.shape(), axes)) return builder.transpose(x, axes);
  const Shape shape = permute(x.shape(), axes);
  return shape == x.shape() ? x : builder.add(op::Reshape{shape}, {x});
}

// Whether x can be had in this layout without moving elements at run time.
bool is_ready(Value x, const Ints& layout) {
  const Ints axes = layout_of(x);
  return x.constant() ||
         keeps_order(permute(x.shape(), inverse_permutation(axes)), permute(axes, inverse_permutation(layout)));
}

// For comparing sizes. An open one counts as large.
double bulk(Value x) {
  double product = 1;
  for (const Dim& size : x.shape()) product *= size.is_constant() ? static_cast<double>(size.value()) : 1000;
  return product;
}

// The layout of a gather's result, when its `count` indexed axes give way to `rank` others. Nothing if the indexed
// axes are not stored side by side.
std::optional<Ints> gathered_layout(const Ints& layout, std::int64_t axis, std::int64_t count, int rank) {
  const std::int64_t first = layout[axis];
  Ints result;
  for (std::int64_t i = 0; i < std::ssize(layout); ++i) {
    if (i == axis) {
      for (int j = 0; j < rank; ++j) result.push_back(first + j);
    }
    if (i < axis || i >= axis + count) {
      result.push_back(layout[i] < first ? layout[i] : layout[i] + rank - count);
    } else if (layout[i] != first + i - axis) {
      return std::nullopt;
    }
  }
  return result;
}

// Does the node's work on its inputs as they are stored in `layout`, and transposes the result. Null if it cannot.
Value in_layout(Builder& builder, const Node& node, Values inputs, const Ints& layout) {
  const Ints to_stored = inverse_permutation(layout);
  Attributes attributes = node.attributes;
  std::optional<Ints> result_layout = layout;
  if (node.op == Op::gather) {
    result_layout = gathered_layout(layout, node.axis(), std::ssize(inputs) - 1, inputs[1].rank());
    if (!result_layout) return {};
  }
  if (node.op == Op::reduce) {
    Ints axes = permute(layout, node.as<op::Reduce>().axes);
    // Which of +0 and -0 is the extreme depends on the order in which they are met.
    const Fn function = node.function();
    const bool ordered = is_float(inputs[0].dtype()) && (function == Fn::maximum || function == Fn::minimum);
    if (ordered && !keeps_order(permute(inputs[0].shape(), to_stored), axes)) return {};
    std::sort(axes.begin(), axes.end());
    attributes.set("axes", axes);
  }
  if (attributes.has("axis")) attributes.set("axis", layout[node.axis()]);
  for (const char* name : {"shape", "starts", "steps", "before", "after", "window", "strides", "dilations"}) {
    if (attributes.has(name)) attributes.set(name, permute(attributes.dims(name), to_stored));
  }
  const std::size_t aligned = node.op == Op::map || node.op == Op::concat ? inputs.size() : 1;
  for (std::size_t i = 0; i < aligned; ++i) {
    if (inputs[i].rank() > 0) inputs[i] = transposed(builder, inputs[i], to_stored);
  }
  const Value stored = builder.add(node.op, inputs, attributes);
  builder.label(stored, node.output().name());
  return transposed(builder, stored, *result_layout);
}

// Runs of axes, before and after a reshape, that hold the same elements.
struct AxisGroup {
  Ints before;
  Ints after;
};

std::vector<AxisGroup> group_axes(const Shape& before, const Shape& after) {
  const Ints before_axes = long_axes(before);
  std::vector<AxisGroup> groups(1);
  std::size_t next = 0;  // The first of before_axes that is in no group yet.
  Dim count = 1;
  for (int axis = 0; axis < after.size(); ++axis) {
    groups.back().after.push_back(axis);
    count = count * after[axis];
    Dim product = 1;
    for (std::size_t end = next; end < before_axes.size() && after[axis] != 1; ++end) {
      product = product * before[before_axes[end]];
      if (product != count) continue;
      groups.back().before.assign(before_axes.begin() + next, before_axes.begin() + end + 1);
      groups.emplace_back();
      next = end + 1;
      count = 1;
      break;
    }
  }
  groups.back().before.assign(before_axes.begin() + next, before_axes.end());
  return groups;
}

// reshape(transpose(stored)) as transpose(reshape(stored)). Axes that merge but are stored apart, as in a channel
// shuffle, are first brought together where the outermost of them is.
Value reshape_in_layout(Builder& builder, Value x, const Shape& shape) {
  const Ints layout = layout_of(x);
  std::vector<AxisGroup> groups = group_axes(x.shape(), shape);
  const auto place = [&](const AxisGroup& group) {
    const Ints places = permute(layout, group.before);
    return places.empty() ? std::ssize(layout) : *std::min_element(places.begin(), places.end());
  };
  std::sort(groups.begin(), groups.end(), [&](const AxisGroup& a, const AxisGroup& b) { return place(a) < place(b); });
  Ints before;
  Ints after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] == 1) before.push_back(axis);
  }
  for (const AxisGroup& group : groups) {
    before.insert(before.end(), group.before.begin(), group.before.end());
    after.insert(after.end(), group.after.begin(), group.after.end());
  }
  const Value stored = builder.add(op::Reshape{permute(shape, after)}, {transposed(builder, x, before)});
  return transposed(builder, stored, inverse_permutation(after));
}

// The transpose under a reshape that could not pass it.
const Node* flattened_transpose(Value x) {
  const Node* reshape = x.node_if(Op::reshape);
  if (!reshape) return nullptr;
  if (const Node* inner = reshape->inputs[0].node_if(Op::reshape)) reshape = inner;
  return reshape->inputs[0].node_if(Op::transpose);
}

// The one operand of a map that is not a scalar, if it has just one.
Value only_tensor(Values inputs) {
  std::erase_if(inputs, [](Value input) { return input.rank() == 0; });
  return inputs.size() == 1 ? inputs[0] : Value();
}

// What a reduction leaves is often too thin for its transpose to move anything. Arithmetic on it is still done in the
// reduction's own shape, where it can join that kernel.
Value beside_reduction(Builder& builder, const Node& map, Values inputs) {
  constexpr int kLongestChain = 8;
  const Value reshaped = only_tensor(inputs);
  if (!reshaped || reshaped.node_if(Op::reshape) == nullptr) return {};
  const Value stored = reshaped.node()->inputs[0];
  Value source = stored;
  for (int i = 0; i < kLongestChain && source && source.node_if(Op::map); ++i)
    source = only_tensor(source.node()->inputs);
  if (!source || source.node_if(Op::reduce) == nullptr) return {};
  std::ranges::replace(inputs, reshaped, stored);
  return builder.reshape(builder.add(Op::map, inputs, map.attributes), reshaped.shape());
}

class Pusher {
 public:
  Pusher(const Graph& graph, const PassOptions& options)
      : options_(options), surroundings_(graph), uses_(count_uses(graph.body)) {}

  std::optional<Values> operator()(Rewriter& rewriter, const Node& node, const Values& inputs) const {
    const Value result = node.outputs.size() == 1 ? push(rewriter.builder(), node, inputs) : Value();
    return result ? std::optional(Values{result}) : std::nullopt;
  }

 private:
  Value push(Builder& builder, const Node& node, const Values& inputs) const {
    const Value output = node.output();
    if (node.op == Op::transpose) return transposed(builder, inputs[0], node.as<op::Transpose>().axes);
    if (node.op == Op::dot) return reorder_weights(builder, node, inputs);
    if (node.op == Op::map && surroundings_.in_epilogue.contains(output)) {
      if (const Value result = extend_epilogue(builder, node, inputs)) return result;
    }
    // Elsewhere, as around attention's products, a transpose is best left to become a stride.
    if (!surroundings_.after_conv.contains(output) && !surroundings_.before_conv.contains(output)) return {};
    if (node.op == Op::reshape) {
      const bool empty = element_count(output.shape()) == 0;
      return inputs[0].node_if(Op::transpose) && !empty ? reshape_in_layout(builder, inputs[0], output.shape())
                                                        : Value();
    }
    if (node.op == Op::map) {
      if (const Value result = beside_reduction(builder, node, inputs)) return result;
    }
    const std::optional<Ints> layout = choose_layout(node, aligned_inputs(node, inputs));
    return layout ? in_layout(builder, node, inputs, *layout) : Value();
  }

  // The layout that the next convolution wants, or else that of the largest input.
  std::optional<Ints> choose_layout(const Node& node, const Values& inputs) const {
    if (inputs.empty()) return std::nullopt;
    const auto rank = [](Value x) {
      return std::pair(x.constant() ? 0 : bulk(x), x.node_if(Op::transpose) != nullptr);
    };
    const Value largest =
        *std::max_element(inputs.begin(), inputs.end(), [&](Value a, Value b) { return rank(a) < rank(b); });
    if (const Ints* wanted = wanted_layout(node.output()); wanted && wanted->size() == largest.rank()) {
      const auto suits = [&](Value x) { return x.node_if(Op::transpose) && is_ready(x, *wanted); };
      // A pad may vanish into the convolution, once no transpose is between them.
      if (node.op == Op::pad && !largest.node_if(Op::transpose)) return *wanted;
      if (is_ready(largest, *wanted) || std::any_of(inputs.begin(), inputs.end(), suits)) return *wanted;
    }
    return largest.node_if(Op::transpose) ? std::optional(layout_of(largest)) : std::nullopt;
  }

  const Ints* wanted_layout(Value value) const {
    const auto found = surroundings_.wanted.find(value);
    return found == surroundings_.wanted.end() ? nullptr : &found->second;
  }

  // Puts a map on the contraction's side of a transpose, where it can join that kernel.
  Value extend_epilogue(Builder& builder, const Node& node, Values inputs) const {
    const Shape& shape = node.output().shape();
    Value carrier;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!surroundings_.in_epilogue.contains(node.inputs[i]) || inputs[i].shape() != shape) continue;
      if (!carrier && (inputs[i].node_if(Op::transpose) || flattened_transpose(inputs[i]))) carrier = inputs[i];
    }
    if (!carrier) return {};
    if (carrier.node_if(Op::transpose)) {
      const Ints* wanted = wanted_layout(node.output());
      return in_layout(builder, node, inputs, wanted && is_ready(carrier, *wanted) ? *wanted : layout_of(carrier));
    }
    // An operand that is broadcast has no shape on the other side of the reshape.
    const auto is_whole = [&](Value x) { return x.rank() == 0 || x.shape() == shape; };
    if (!std::all_of(inputs.begin(), inputs.end(), is_whole)) return {};
    const Value unflattened = flattened_transpose(carrier)->output();
    for (Value& input : inputs) {
      if (input.rank() == 0) continue;
      const Node* transpose = flattened_transpose(input);
      input = transpose && transpose->output().shape() == unflattened.shape()
                  ? transpose->output()
                  : builder.add(op::Reshape{unflattened.shape()}, {input});
    }
    const Value result = in_layout(builder, node, inputs, layout_of(unflattened));
    return builder.add(op::Reshape{shape}, {result});
  }

  // A classifier's product on flattened feature maps can take them as they are stored, if the weights' rows follow.
  Value reorder_weights(Builder& builder, const Node& node, const Values& inputs) const {
    const Node* transpose = flattened_transpose(inputs[0]);
    const Value weights = inputs[1];
    if (!transpose || !surroundings_.after_conv.contains(node.inputs[0]) || inputs[0].rank() != 2) return {};
    if (!is_fixed_weight(weights, options_.unwritten) || uses_.at(node.inputs[1]) > 1) return {};
    if (weights.constant() && options_.shared_weights.contains(weights.constant()->data())) return {};
    Shape rows = transpose->output().shape();
    Ints order = inverse_permutation(layout_of(transpose->output()));
    if (inputs[0].shape()[0] != 1) {
      if (rows[0] != inputs[0].shape()[0] || order[0] != 0) return {};
      rows[0] = 1;
    }
    if (element_count(rows) != weights.shape()[0]) return {};
    rows.push_back(weights.shape()[1]);
    order.push_back(std::ssize(order));
    const Value reordered = builder.transpose(builder.reshape(weights, rows), order);
    const Value flat = builder.add(op::Reshape{inputs[0].shape()}, transpose->inputs);
    return builder.add(Op::dot, {flat, builder.reshape(reordered, weights.shape())});
  }

  const PassOptions& options_;
  Surroundings surroundings_;
  ValueMap<int> uses_;
};

std::optional<Values> pad_if_thin(Rewriter& rewriter, const Node& node, const Values& inputs) {
  if (node.op != Op::conv || inputs[0].shape().back().high() >= kThinChannels) return std::nullopt;
  auto conv = node.as<op::Conv>();
  if (conv.groups != 1 || element_count(conv.input_dilations) != 1) return std::nullopt;
  // What is left of the convolution's own padding crops.
  const auto take_padding = [](Shape& amounts) {
    Shape taken(amounts.size() + 2);
    for (std::size_t axis = 0; axis < amounts.size(); ++axis) {
      taken[axis + 1] = max(amounts[axis], 0);
      amounts[axis] = amounts[axis] - taken[axis + 1];
    }
    return taken;
  };
  const op::Pad pad{take_padding(conv.before), take_padding(conv.after)};
  if (pad.before == Shape(inputs[0].rank()) && pad.after == pad.before) return std::nullopt;
  Builder& builder = rewriter.builder();
  const Value padded = builder.add(pad, {inputs[0], builder.scalar(inputs[0].dtype(), static_cast<double>(conv.fill))});
  const Value result = builder.add(conv, {padded, inputs[1]});
  // With open sizes, the same size may now be written differently.
  return result.type() == node.output().type() ? std::optional(Values{result}) : std::nullopt;
}

}  // namespace

Graph choose_layouts(Graph graph, const PassOptions& options) {
  if (!any_node(graph.body, Op::conv) && !any_node(graph.body, Op::transpose)) return graph;
  const Pusher pusher(graph, options);
  return prune(rewrite(graph, std::cref(pusher)), options);
}

Graph pad_thin_convolutions(Graph graph, const PassOptions& options) {
  if (options.least_memory || !any_node(graph.body, Op::conv)) return graph;
  return prune(rewrite(graph, pad_if_thin), options);
}

}  // namespace ingot
