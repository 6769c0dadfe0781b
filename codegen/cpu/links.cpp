#include "codegen/cpu/links.h"

#include <algorithm>

#include "codegen/kernel/lower.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

constexpr std::int64_t kLargestHead = 128;

// Whether loops over the lines of a map or row kernel would read memory across its grain, as after a transpose.
bool reads_across_lines(const Node& kernel, const Link& result) {
  Emitter emitter;
  const Dim line = emitter.kernel().new_position(result.lines);
  const Band band{result.items, result.lines, 0, line, line + 1, emitter.open(emitter.root(), Callback{}, {line})};
  lower_to_loops(kernel, emitter, band);
  const auto is_inner = [&](const Dim& symbol) { return symbol != line && is_local(*symbol.as_symbol()); };
  return any_statement(*body_of(band.scope->owner), [&](const Statement& statement) {
    const auto* load = statement.as<Load>();
    return load != nullptr && linear_coefficient(load->index, name_of(line)) == Dim(1) &&
           std::ranges::any_of(symbols_of(load->index), is_inner);
  });
}

// The input of a window or a convolution, if its result is images with the lines of `result`.
std::optional<Link> through_window(const Node& node, const Link& result) {
  const Value x = node.inputs[0];
  if (x.rank() != 4 || node.output().shape()[0] != result.items || node.output().shape()[1] != result.lines ||
      result.stride != 1 || result.span != 1 || result.top != 0) {
    return std::nullopt;
  }
  const auto along = [&](const auto& sliding, const Dim& window, int axis) -> std::optional<Link> {
    if (!window.is_constant() || window.value() < 1) return std::nullopt;
    const Dim span = (window - 1) * sliding.dilations[axis] + 1;
    return Link{x, result.items, x.shape()[1], sliding.strides[axis], span, sliding.before[axis]};
  };
  if (node.op == Op::conv) {
    const auto conv = node.as<op::Conv>();
    return conv.input_dilations[0] == 1 ? along(conv, node.inputs[1].shape()[0], 0) : std::nullopt;
  }
  const auto pool = node.as<op::Window>();
  const bool keeps_items =
      pool.window[0] == 1 && pool.strides[0] == 1 && pool.before[0] == 0 && x.shape()[0] == result.items;
  return keeps_items ? along(pool, pool.window[1], 1) : std::nullopt;
}

// How an input is read, given how the node's result is. Nothing unless lines are read by lines.
std::optional<Link> through(const Node& node, std::size_t index, Link link) {
  const Value input = node.inputs[index];
  if (index == 0 && (node.op == Op::conv || node.op == Op::window)) return through_window(node, link);
  link.value = input;
  const std::optional<int> axis = line_axis(node.output().shape(), link.items, link.lines);
  if (node.op == Op::reshape) return link;
  if (node.op == Op::dot) {
    const Shape &left = input.shape(), &result = node.output().shape();
    const bool same_rows = index == 0 && std::equal(left.begin(), left.end() - 1, result.begin(), result.end() - 1);
    return same_rows ? std::optional(link) : std::nullopt;
  }
  if ((node.op != Op::map && node.op != Op::reduce) || !axis || input.rank() == 0) return std::nullopt;
  const Shape& result = node.output().shape();
  return std::equal(result.begin(), result.begin() + *axis + 1, input.shape().begin()) ? std::optional(link)
                                                                                       : std::nullopt;
}

}  // namespace

std::optional<Link> natural_lines(const Node& kernel, const Setting& setting) {
  const std::optional<Product> product = find_product(kernel, setting);
  const Shape& shape = (product ? product->node->output() : kernel.output()).shape();
  if (product && product->node->op == Op::dot) {
    // Heads that share their keys are rows of one product, but items of the softmax before it.
    if (product->batches == 1 || shape.end()[-2] == 1) return Link{kernel.output(), product->batches, product->rows};
    return Link{kernel.output(), element_count(Shape(shape.begin(), shape.end() - 2)), shape.end()[-2]};
  }
  if (shape.size() != 4 || (!product && !any_node(kernel.regions[0], Op::window))) return std::nullopt;
  return Link{kernel.output(), shape[0], shape[1]};
}

std::optional<std::int64_t> band_weights(const Node& kernel, const Link& result, const Setting& setting) {
  const Block& region = kernel.regions[0];
  const auto is_whole = [](const Node& node) {
    return trait_of(node) == Trait::lookup || trait_of(node) == Trait::assembly || trait_of(node) == Trait::library;
  };
  if (any_node(region, is_whole) || element_count(kernel.output().shape()) == 0) return std::nullopt;
  if (kernel.as<op::Kernel>().stage != "contraction") {
    const bool by_lines = can_lower_by_lines(kernel, result.items, result.lines) && !reads_across_lines(kernel, result);
    return by_lines ? std::optional(0) : std::nullopt;
  }
  const std::optional<Product> product = find_product(kernel, setting);
  if (!product || std::holds_alternative<Winograd>(product->routine)) return std::nullopt;
  const Node& node = *product->node;
  const Shape& shape = node.output().shape();
  const std::int64_t bytes = size_of(product->layout().dtype);
  if (node.op == Op::conv) {
    if (shape.size() != 4 || shape[0] != result.items || shape[1] != result.lines) return std::nullopt;
    return bytes * element_count(node.inputs[1].shape()).value();
  }
  if (product->rows == 1 || !cut_rows(*product, result.items, result.lines)) return std::nullopt;
  // Keys and values grow with the rows that they are used for, and so does the result that a chain saves.
  if (!product->packing && min(product->depth(), product->columns).high() <= kLargestHead) return 0;
  return bytes * std::min((product->depth() * product->columns).high(), kMostBandWeightBytes);
}

std::optional<Dim> line_width(const Node& kernel, const Link& link) {
  const Dim count = element_count(kernel.output().shape()), lines = link.items * link.lines;
  if (count == lines) return size_of(link.value.dtype());
  for (const auto& node : kernel.regions[0].nodes) {
    const Shape& shape = node->output().shape();
    if (element_count(shape) != count) continue;
    for (auto inner = shape.begin(); inner != shape.end(); ++inner) {
      if (element_count(Shape(shape.begin(), inner)) == lines)
        return element_count(Shape(inner, shape.end())) * size_of(link.value.dtype());
    }
  }
  return std::nullopt;
}

std::vector<std::pair<Link, int>> read_by_lines(const Node& kernel, const Link& result, const Setting& setting) {
  const Block& region = kernel.regions[0];
  // Such a copy is of the whole operand, before the first band.
  const std::optional<Product> product = find_product(kernel, setting);
  const Node* copier = product && product->copies_left() ? product->node : nullptr;
  struct Reading {
    std::optional<Link> link;
    int uses = 0;
  };
  ValueMap<Reading> readings;
  readings[region.results[0]] = {Link{region.results[0], result.items, result.lines}, 1};
  for (auto position = region.nodes.rbegin(); position != region.nodes.rend(); ++position) {
    const Node& node = **position;
    const std::optional<Link> own = readings[node.output()].link;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<Link> link = own && &node != copier ? through(node, i, *own) : std::nullopt;
      Reading& reading = readings[node.inputs[i]];
      const auto key = [](const Link& each) { return std::tie(each.lines, each.stride, each.span, each.top); };
      const bool agrees = reading.uses++ == 0 || (link && reading.link && key(*link) == key(*reading.link));
      reading.link = agrees ? link : std::nullopt;
    }
  }
  std::vector<std::pair<Link, int>> found;
  for (const Value operand : operands_of(kernel)) {
    if (const Reading& reading = readings.at(operand); reading.link) found.emplace_back(*reading.link, reading.uses);
  }
  return found;
}

const Node* sole_producer(Value value, int uses, const ValueMap<int>& all_uses) {
  for (; all_uses.at(value) == uses && value.node_if(Op::reshape) != nullptr; uses = 1) value = value.node()->inputs[0];
  return all_uses.at(value) == uses ? value.node_if(Op::kernel) : nullptr;
}

}  // namespace ingot::codegen
