#include "compiler/analysis/queries.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "compiler/ir/primitive.h"

namespace ingot {

void collect_symbols(const Dim& dim, Names& names) {
  if (dim.is_constant()) return;
  for (const Dim& symbol : symbols_of(dim)) {
    const Atom& atom = *symbol.as_symbol();
    if (names.insert(atom.name).second) collect_symbols(atom.operands[0], names);
  }
}

void collect_symbols(const Shape& shape, Names& names) {
  for (const Dim& size : shape) collect_symbols(size, names);
}

void collect_symbols(const Attributes& attributes, Names& names) {
  for (const auto& entry : attributes.entries()) {
    for_each_dim(entry.second, [&](const Dim& dim) { collect_symbols(dim, names); });
  }
}

std::vector<DefinedSymbol> defined_symbols(const Node& node) {
  std::vector<DefinedSymbol> found;
  for (const Dim& symbol : symbols_bound_by(node)) {
    DefinedSymbol& defined = found.emplace_back(DefinedSymbol{symbol});
    for (; defined.output < node.outputs.size(); ++defined.output) {
      const Shape& shape = node.outputs[defined.output].shape();
      defined.axis = static_cast<int>(std::find(shape.begin(), shape.end(), symbol) - shape.begin());
      if (defined.axis < shape.size()) break;
    }
  }
  return found;
}

void InnerSizes::note(const Block& block) {
  for_each_node(block, [&](const Node& node) {
    for (const Dim& symbol : symbols_bound_by(node)) made.insert(symbol.as_symbol()->name);
  });
}

void InnerSizes::note_carried(const Values& parameters, const Values& initial) {
  for (std::size_t i = 0; i < initial.size(); ++i) {
    for (int axis = 0; axis < initial[i].rank(); ++axis) {
      const Dim& size = parameters[i].shape()[axis];
      if (size != initial[i].shape()[axis]) carried.insert(size.as_symbol()->name);
    }
  }
}

bool InnerSizes::appear_in(const Dim& size) const {
  return std::ranges::any_of(symbols_of(size), [&](const Dim& symbol) {
    return made.contains(symbol.as_symbol()->name) || carried.contains(symbol.as_symbol()->name);
  });
}

Dim InnerSizes::largest(const Dim& size) const {
  return upper_bound(size, [&](const Atom& symbol) { return made.contains(symbol.name); });
}

Names written_variables(const Node& node) {
  Names names;
  const auto note = [&](const Node& inner) {
    if (inner.op == Op::write) names.insert(inner.variable());
  };
  note(node);
  for (const Block& region : node.regions) for_each_node(region, note);
  return names;
}

bool is_evaluable(const Node& node) {
  if (node.op == Op::map && node.function() == Fn::jacobian_seed) return false;
  return primitive(node.op).evaluate && !has_symbolic_attribute(node) && is_static(node.output().shape());
}

std::optional<Array> try_evaluate(const Node& node, const std::vector<Array>& inputs) {
  try {
    return primitive(node.op).evaluate(node, inputs, {});
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool keeps_order(const Shape& shape, const Ints& axes) {
  Ints moved = axes;
  std::erase_if(moved, [&](std::int64_t axis) { return shape[axis] == 1; });
  return std::is_sorted(moved.begin(), moved.end());
}

bool is_short(double number, int bits) {
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(number, &exponent), bits);
  return number == std::floor(number) || digits == std::floor(digits);
}

Ints long_axes(const Shape& shape) {
  Ints axes = identity_permutation(static_cast<int>(shape.size()));
  std::erase_if(axes, [&](std::int64_t axis) { return shape[axis] == 1; });
  return axes;
}

Value widened_from(Value value) {
  const Node* cast = value.dtype() == DType::f32 ? value.map_if(Fn::cast) : nullptr;
  return cast != nullptr && is_half(cast->inputs[0].dtype()) ? cast->inputs[0] : Value();
}

bool only_moves(const Node& node) {
  const Array* filler = node.op == Op::pad ? node.inputs[1].constant() : nullptr;
  return node.op == Op::reshape || node.op == Op::transpose || (filler != nullptr && filler->real(0) == 0);
}

Value before_moves(Value x) {
  return x.node() != nullptr && only_moves(*x.node()) ? before_moves(x.node()->inputs[0]) : x;
}

std::optional<Array> exactly_as(const Array& array, DType dtype) {
  Array copy(dtype, array.shape());
  for (std::int64_t i = 0; i < array.size(); ++i) {
    copy.set_real(i, array.real(i));
    if (copy.real(i) != array.real(i)) return std::nullopt;
  }
  return copy;
}

bool has_short_sums(const Node& node) {
  constexpr std::int64_t kFewChannels = 8, kFewTerms = 72;
  if (node.op != Op::conv) return false;
  const Shape& filter = node.inputs[1].shape();
  return filter.end()[-2].high() <= kFewChannels &&
         (node.as<op::Conv>().groups > 1 || element_count(Shape(filter.begin(), filter.end() - 1)).high() <= kFewTerms);
}

bool has_strings(const Graph& graph) {
  const auto any_in = [](const Values& values) { return std::ranges::count(values, DType::string, &Value::dtype) > 0; };
  return any_in(graph.body.parameters) || any_node(graph.body, [&](const Node& node) { return any_in(node.outputs); });
}

std::string missing_text(const Graph& graph, Value input) {
  if (input.dtype() != DType::string) return {};
  std::unordered_set<Value> reached = {input};
  std::string found;
  for (const auto& node : graph.body.nodes) {
    if (std::ranges::none_of(node->inputs, [&](Value each) { return reached.contains(each); })) continue;
    for (const Value output : node->outputs) {
      if (output.dtype() == DType::string) reached.insert(output);
    }
    if (node->op != Op::strings || node->as<op::Strings>().function != "find") continue;
    const Array& keys = *node->inputs[1].constant();
    for (std::int64_t i = 0; i < keys.size(); ++i) {
      if (keys.text(i) == "nan" || (found.empty() && keys.text(i) == "None")) found = keys.text(i);
    }
  }
  return found;
}

}  // namespace ingot
