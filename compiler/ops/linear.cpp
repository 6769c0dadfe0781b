#include "compiler/ops/linear.h"

#include <algorithm>
#include <cctype>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// A tensor with an einsum label on each axis. Letters are their own codes; the axes under "..." count up to -1.
struct Labelled {
  Value value;
  Ints labels;
};

bool contains(const Ints& labels, std::int64_t label) { return std::ranges::find(labels, label) != labels.end(); }

Ints joined_axes(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The labels of one term of an equation, given how many axes "..." stands for.
Ints parse_term(std::string_view term, std::int64_t hidden_axes) {
  Ints labels;
  bool seen_ellipsis = false;
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i, 3) == "..." && !seen_ellipsis) {
      for (std::int64_t label = -hidden_axes; label < 0; ++label) labels.push_back(label);
      seen_ellipsis = true;
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels.push_back(term[i]);
    } else {
      fail("the einsum term '{}' may hold only letters and one '...'", term);
    }
  }
  return labels;
}

Value arrange(Builder& builder, const Labelled& operand, const Ints& order) {
  Ints axes;
  for (const std::int64_t label : order)
    axes.push_back(std::ranges::find(operand.labels, label) - operand.labels.begin());
  return builder.transpose(operand.value, axes);
}

// Takes the diagonal wherever a label repeats, then sums over the labels that are not `needed`.
Labelled simplify(Builder& builder, Labelled operand, const Ints& needed) {
  auto& [value, labels] = operand;
  for (int axis = 0; axis < value.rank();) {
    const auto twin = std::find(labels.begin() + axis + 1, labels.end(), labels[axis]);
    if (twin == labels.end()) {
      ++axis;
      continue;
    }
    const Dim size = value.shape()[axis];
    value = with_size(builder, moveaxis(builder, value, twin - labels.begin(), axis + 1), axis + 1, size,
                      "einsum cannot take a diagonal");
    value = gather(builder, value, Values(2, positions(builder, size)), axis);
    labels.erase(twin);
  }
  Ints summed;
  Ints kept;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (contains(needed, labels[axis])) {
      kept.push_back(labels[axis]);
    } else {
      summed.push_back(axis);
    }
  }
  return {sum(builder, value, summed, false), kept};
}

Labelled contract(Builder& builder, const Labelled& left, const Labelled& right, const Ints& needed) {
  Ints batch;
  Ints inner;
  Ints rows;
  Ints columns;
  for (const std::int64_t label : left.labels) {
    if (!contains(right.labels, label)) {
      rows.push_back(label);
    } else {
      (contains(needed, label) ? batch : inner).push_back(label);
    }
  }
  for (const std::int64_t label : right.labels) {
    if (!contains(left.labels, label)) columns.push_back(label);
  }
  const Value first = arrange(builder, left, joined_axes(joined_axes(batch, rows), inner));
  const Value second = arrange(builder, right, joined_axes(joined_axes(batch, columns), inner));
  const auto part = [](Value x, std::size_t start, std::size_t count) {
    return Shape(x.shape().begin() + start, x.shape().begin() + start + count);
  };
  const Shape inner_shape = broadcast_shapes({part(first, batch.size() + rows.size(), inner.size()),
                                              part(second, batch.size() + columns.size(), inner.size())});
  const auto as_matrices = [&](Value x, std::size_t outer) {
    Shape stretched = part(x, 0, batch.size() + outer);
    stretched.insert(stretched.end(), inner_shape.begin(), inner_shape.end());
    Shape shape = part(x, 0, batch.size());
    shape.insert(shape.end(), {element_count(part(x, batch.size(), outer)), element_count(inner_shape)});
    return builder.reshape(builder.broadcast(x, stretched), shape);
  };
  const Value first_matrices = as_matrices(first, rows.size());
  const Value product = matmul(builder, first_matrices, swapaxes(builder, as_matrices(second, columns.size()), -1, -2));
  Shape shape = part(product, 0, batch.size());
  for (const Dim& size : part(first, batch.size(), rows.size())) shape.push_back(size);
  for (const Dim& size : part(second, batch.size(), columns.size())) shape.push_back(size);
  return {builder.reshape(product, shape), joined_axes(joined_axes(batch, rows), columns)};
}

// `written` is what follows "->". Without it, the result has the hidden axes, then the letters used once, sorted.
Ints result_labels(const std::optional<std::string>& written, Ints all) {
  std::ranges::sort(all);
  const std::int64_t hidden_axes = all.empty() ? 0 : std::max<std::int64_t>(-all.front(), 0);
  Ints labels = parse_term(written.value_or("..."), hidden_axes);
  for (const std::int64_t label : all) {
    if (!written && label >= 0 && std::ranges::count(all, label) == 1) labels.push_back(label);
  }
  for (const std::int64_t label : labels) {
    if (!contains(all, label) || std::ranges::count(labels, label) > 1)
      fail("the einsum result's label '{}' is repeated, or is on no operand", static_cast<char>(label));
  }
  return labels;
}

}  // namespace

Value matmul(Builder& builder, Value a, Value b) {
  const std::string what = fmt::format("cannot multiply {} by {}", to_string(a.type()), to_string(b.type()));
  if (a.rank() == 0 || b.rank() == 0) throw ShapeError(what + " as matrices", "use * to multiply by a scalar");
  const int inner = std::max(b.rank() - 2, 0);
  if (a.shape().back().is_constant() && !b.shape()[inner].is_constant()) {
    b = with_size(builder, b, inner, a.shape().back(), what);
  } else {
    a = with_size(builder, a, a.rank() - 1, b.shape()[inner], what);
  }
  if (b.rank() == 1) return squeeze(builder, matmul(builder, a, expand_dims(builder, b, {1})), {-1});
  if (a.rank() == 1) return squeeze(builder, matmul(builder, expand_dims(builder, a, {0}), b), {-2});
  if (b.rank() > 2) {
    const auto leading = [](Value x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
    const Shape batch = broadcast_shapes({leading(a), leading(b)});
    for (Value* operand : {&a, &b}) {
      Shape shape = batch;
      shape.insert(shape.end(), operand->shape().end() - 2, operand->shape().end());
      *operand = align_to(builder, *operand, shape);
    }
  }
  return builder.add(Op::dot, {a, b});
}

Value einsum(Builder& builder, const std::string& equation, const Values& operands) {
  std::string terms = equation;
  std::erase(terms, ' ');
  std::optional<std::string> written_result;
  if (const std::size_t arrow = terms.find("->"); arrow != std::string::npos) {
    written_result = terms.substr(arrow + 2);
    terms.resize(arrow);
  }
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands))
    fail("the einsum equation '{}' does not have {} operands", equation, operands.size());
  std::vector<Labelled> labelled;
  Ints all;
  std::size_t start = 0;
  for (const Value operand : operands) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    start += term.size() + 1;
    const Ints labels = parse_term(term, std::max<std::int64_t>(operand.rank() - std::ssize(parse_term(term, 0)), 0));
    if (std::ssize(labels) != operand.rank())
      fail_on_shape("the einsum term '{}' does not fit {}", term, to_string(operand.type()));
    labelled.push_back({operand, labels});
    all = joined_axes(all, labels);
  }
  const Ints result = result_labels(written_result, all);

  const auto needed_from = [&](std::size_t first) {
    Ints needed = result;
    for (std::size_t i = first; i < labelled.size(); ++i) needed = joined_axes(needed, labelled[i].labels);
    return needed;
  };
  Labelled total = simplify(builder, labelled[0], needed_from(1));
  for (std::size_t i = 1; i < labelled.size(); ++i) {
    const Ints needed = needed_from(i + 1);
    total = contract(builder, total, simplify(builder, labelled[i], joined_axes(needed, total.labels)), needed);
  }
  return arrange(builder, total, result);
}

}  // namespace ingot::ops

namespace ingot::table {

void add_linear_operators(Table& table) {
  table.add("matmul", "The matrix product a @ b, over any leading axes", {input("a"), input("b")},
            [](Builder& builder, Inputs in, Settings) { return ops::matmul(builder, in[0], in[1]); });
  table.add("outer", "The product of every element of a with every element of b", {input("a"), input("b")},
            [](Builder& builder, Inputs in, Settings) {
              const Value column = ops::expand_dims(builder, ops::flatten(builder, in[0]), {1});
              return ops::multiply(builder, column, ops::flatten(builder, in[1]));
            });
  table.add("einsum", "Sums of products in Einstein's notation, taken from left to right",
            {required("subscripts", Kind::text), input_list("operands")},
            [](Builder& builder, Inputs in, Settings at) { return ops::einsum(builder, at.text("subscripts"), in); });
}

}  // namespace ingot::table
