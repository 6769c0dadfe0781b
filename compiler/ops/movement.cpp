#include "compiler/ops/movement.h"

#include <algorithm>

#include "compiler/ops/complex.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/subscript.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// More pieces than this are surely a mistake, and each costs a node.
constexpr std::int64_t kMostSections = 1 << 16;

// The size that makes `rest` hold as many elements as `shape`. Shared factors cancel first, so that it stays simple.
Dim missing_size(Shape shape, const Shape& rest) {
  Dim divisor = 1;
  for (const Dim& size : rest) {
    if (size == 0) fail_on_shape("cannot work out the size -1 beside a size of 0");
    if (const auto same = std::ranges::find(shape, size); same != shape.end()) {
      shape.erase(same);
    } else {
      divisor = divisor * size;
    }
  }
  return floor_divide(element_count(shape), divisor);
}

// Each choice doubles the shapes to resolve.
constexpr int kMostChoices = 6;

// A factor that is 0 or 1, which is what a `where` on sizes leaves in its result.
std::optional<Dim> choice_in(const Shape& shape) {
  for (const Dim& size : shape) {
    for (const Term& term : size.terms()) {
      for (const auto& atom : term.factors) {
        if (atom->kind != Atom::Kind::symbol && atom->low == 0 && atom->high == 1) return to_dim(atom);
      }
    }
  }
  return std::nullopt;
}

Shape with_choice(Shape shape, const Dim& choice, std::int64_t value) {
  for (Dim& size : shape) {
    std::vector<Term> terms(size.terms().begin(), size.terms().end());
    for (Term& term : terms) {
      if (std::erase_if(term.factors, [&](const auto& atom) { return to_dim(atom) == choice; }) > 0)
        term.coefficient *= value;
    }
    size = Dim::from_terms(std::move(terms), size.offset());
  }
  return shape;
}

// The shape without its special entries, which may be so for only some sizes.
Shape resolved_shape(const Type& from, Shape shape, bool zero_copies, int choices) {
  const auto choice =
      choices > 0 && element_count(shape) != element_count(from.shape) ? choice_in(shape) : std::nullopt;
  if (choice) {
    const auto resolved = [&](std::int64_t value) {
      Shape chosen = with_choice(shape, *choice, value);
      try {
        return resolved_shape(from, chosen, zero_copies, choices - 1);
      } catch (const ShapeError&) {
        return chosen;  // It fails the calls that choose it.
      }
    };
    const Shape off = resolved(0), on = resolved(1);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = off[axis] + *choice * (on[axis] - off[axis]);
    return shape;
  }
  for (int axis = 0; zero_copies && axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) shape[axis] = from.shape[normalize_axis(axis, from.rank())];
  }
  const auto open = std::ranges::find(shape, Dim(-1));
  if (open == shape.end()) return shape;
  if (std::ranges::count(shape, Dim(-1)) > 1) fail_on_shape("{} has two sizes of -1", to_string(shape));
  Shape rest = shape;
  rest.erase(rest.begin() + (open - shape.begin()));
  const Dim size = missing_size(from.shape, rest);
  if (provably_different(size * element_count(rest), element_count(from.shape)))
    fail_on_shape("cannot reshape {} to {}: no size fits the -1", to_string(from), to_string(shape));
  *open = size;
  return shape;
}

// Where each element of a padded axis comes from. `position` counts from the first element of the original.
Value padded_source(Builder& builder, Value position, const Dim& size, std::string_view mode) {
  if (mode == "edge") return clip(builder, position, builder.size(0), builder.size(size - 1));
  if (mode == "wrap") return builder.map(Fn::remainder, {position, builder.size(size)});
  const Dim period = mode == "reflect" ? 2 * size - 2 : 2 * size;
  const Value phase = builder.map(Fn::remainder, {position, builder.size(max(period, 1))});
  return minimum(builder, phase, subtract(builder, builder.size(mode == "reflect" ? period : period - 1), phase));
}

}  // namespace

int normalize_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail_on_shape("axis {} is out of range for a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Ints normalize_axes(const Ints& axes, int rank) {
  Ints result;
  for (const std::int64_t axis : axes) {
    const int normal = normalize_axis(axis, rank);
    if (std::ranges::count(result, normal) != 0) fail("the axes {} name axis {} twice", to_string(axes), normal);
    result.push_back(normal);
  }
  return result;
}

Value reshape(Builder& builder, Value x, const Shape& shape, bool zero_copies) {
  // This is a mistake at any size, unlike a second -1 that only some sizes choose.
  if (std::ranges::count(shape, Dim(-1)) > 1) fail("only one size of {} may be -1", to_string(shape));
  return builder.reshape(x, resolved_shape(x.type(), shape, zero_copies, kMostChoices));
}

Value flatten(Builder& builder, Value x) { return builder.reshape(x, {element_count(x.shape())}); }

Value squeeze(Builder& builder, Value x, const Ints& axes) {
  const Ints dropped = normalize_axes(axes, x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(dropped, axis) == 0) {
      shape.push_back(x.shape()[axis]);
    } else {
      builder.require_equal(x.shape()[axis], 1,
                            fmt::format("cannot squeeze axis {} of {}: its size is not 1", axis, to_string(x.type())));
    }
  }
  return builder.reshape(x, shape);
}

Value squeeze(Builder& builder, Value x) {
  Shape shape;
  for (const Dim& size : x.shape()) {
    if (size == 1) continue;
    if (!provably_different(size, 1)) {
      throw Error(fmt::format("the rank of {} after squeezing depends on whether {} is 1", to_string(x.type()),
                              to_string(size)),
                  "name the axes to squeeze");
    }
    shape.push_back(size);
  }
  return builder.reshape(x, shape);
}

Value expand_dims(Builder& builder, Value x, const Ints& axes) {
  Ints added = normalize_axes(axes, x.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(added);
  Shape shape = x.shape();
  for (const std::int64_t axis : added) shape.insert(shape.begin() + axis, 1);
  return builder.reshape(x, shape);
}

Value with_rank(Builder& builder, Value x, int rank) {
  Shape shape = x.shape();
  if (rank > x.rank()) shape.insert(shape.begin(), rank - x.rank(), 1);
  return builder.reshape(x, shape);
}

Value with_size(Builder& builder, Value x, int axis, const Dim& size, const std::string& what) {
  Shape shape = x.shape();
  if (shape[axis] == size) return x;
  builder.require_equal(shape[axis], size,
                        fmt::format("{}: {} and {} differ", what, to_string(shape[axis]), to_string(size)));
  shape[axis] = size;
  return builder.reshape(x, shape);
}

Value with_shape(Builder& builder, Value x, const Shape& shape, const std::string& what) {
  if (x.rank() != std::ssize(shape)) throw ShapeError(what);
  for (int axis = 0; axis < x.rank(); ++axis) x = with_size(builder, x, axis, shape[axis], what);
  return x;
}

Value transpose(Builder& builder, Value x, const Ints& axes) {
  if (std::ssize(axes) != x.rank())
    fail_on_shape("cannot transpose {} by {}: every axis must appear once", to_string(x.type()), to_string(axes));
  return builder.transpose(x, normalize_axes(axes, x.rank()));
}

Value swapaxes(Builder& builder, Value x, std::int64_t first, std::int64_t second) {
  Ints axes = identity_permutation(x.rank());
  const int one = normalize_axis(first, x.rank());
  const int other = normalize_axis(second, x.rank());
  std::swap(axes[one], axes[other]);
  return builder.transpose(x, axes);
}

Value moveaxis(Builder& builder, Value x, std::int64_t source, std::int64_t destination) {
  const int from = normalize_axis(source, x.rank());
  const int to = normalize_axis(destination, x.rank());
  Ints axes = identity_permutation(x.rank());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return builder.transpose(x, axes);
}

Value narrow(Builder& builder, Value x, int axis, const Dim& start, const Dim& count, std::int64_t step) {
  if (start == 0 && step == 1 && count == x.shape()[axis]) return x;
  Shape starts(x.rank(), 0);
  Shape shape = x.shape();
  Ints steps(x.rank(), 1);
  starts[axis] = count == 0 ? 0 : start;
  shape[axis] = count;
  steps[axis] = step;
  return builder.slice(x, starts, shape, steps);
}

Value flip(Builder& builder, Value x, const Ints& axes) {
  for (const std::int64_t axis : normalize_axes(axes, x.rank())) {
    const Dim size = x.shape()[axis];
    if (size != 1) x = narrow(builder, x, axis, size - 1, size, -1);
  }
  return x;
}

Value roll(Builder& builder, Value x, Value shift, std::int64_t axis) {
  if (shift.rank() != 0 || !is_integer(shift.dtype()))
    fail("roll shifts by an integer scalar, not by {}", to_string(shift.type()));
  const Dim size = x.shape()[normalize_axis(axis, x.rank())];
  const Value position = subtract(builder, positions(builder, size), builder.cast(shift, DType::i64));
  return gather(builder, x, {padded_source(builder, position, size, "wrap")}, axis);
}

Value concatenate(Builder& builder, Values values, std::int64_t axis) {
  if (values.empty()) fail("there is nothing to concatenate");
  const Type first = values[0].type();
  const int along = normalize_axis(axis, first.rank());
  Shape agreed = first.shape;
  for (const Value value : values) {
    if (value.rank() != first.rank())
      fail_on_shape("cannot concatenate {} and {}: their ranks differ", to_string(first), to_string(value.type()));
    for (int i = 0; i < first.rank(); ++i) {
      if (!agreed[i].is_constant() && value.shape()[i].is_constant()) agreed[i] = value.shape()[i];
    }
  }
  for (Value& value : values) {
    const std::string what =
        fmt::format("cannot concatenate {} and {} along axis {}", to_string(first), to_string(value.type()), along);
    for (int i = 0; i < first.rank(); ++i) {
      if (i != along) value = with_size(builder, value, i, agreed[i], what);
    }
  }
  return builder.add(op::Concat{along}, std::move(values));
}

Value stack(Builder& builder, Values values, std::int64_t axis) {
  for (Value& value : values) value = expand_dims(builder, value, {axis});
  return concatenate(builder, std::move(values), axis);
}

Values split(Builder& builder, Value x, const Shape& lengths, std::int64_t axis) {
  const int along = normalize_axis(axis, x.rank());
  const std::string message =
      fmt::format("cannot split axis {} of {} into lengths {}", along, to_string(x.type()), to_string(lengths));
  Dim total = 0;
  for (const Dim& length : lengths) {
    builder.require_less_equal(0, length, message);
    total = total + length;
  }
  builder.require_equal(total, x.shape()[along], message);
  Values parts;
  Dim start = 0;
  for (const Dim& length : lengths) {
    parts.push_back(narrow(builder, x, along, start, length));
    start = start + length;
  }
  return parts;
}

Values split_evenly(Builder& builder, Value x, std::int64_t sections, std::int64_t axis) {
  if (sections < 1 || sections > kMostSections) fail("cannot split into {} sections", sections);
  return split(builder, x, Shape(sections, floor_divide(x.shape()[normalize_axis(axis, x.rank())], sections)), axis);
}

Value tile(Builder& builder, Value x, Shape repeats) {
  x = with_rank(builder, x, static_cast<int>(repeats.size()));
  repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  Shape spread;
  Shape stretched;
  Shape result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& size = x.shape()[axis];
    result.push_back(size * repeats[axis]);
    if (repeats[axis] != 1) {
      spread.emplace_back(1);
      stretched.push_back(repeats[axis]);
      if (size == 1) continue;
    }
    spread.push_back(size);
    stretched.push_back(size);
  }
  return builder.reshape(full(builder, stretched, builder.reshape(x, spread)), result);
}

Value repeat(Builder& builder, Value x, const Dim& repeats, std::int64_t axis) {
  const int along = normalize_axis(axis, x.rank());
  Shape stretched = x.shape();
  stretched.insert(stretched.begin() + along + 1, repeats);
  Shape result = x.shape();
  result[along] = result[along] * repeats;
  return builder.reshape(full(builder, stretched, expand_dims(builder, x, {along + 1})), result);
}

Value pad(Builder& builder, Value x, const Shape& before, const Shape& after, std::string_view mode, Value value) {
  if (mode != "constant" && mode != "edge" && mode != "reflect" && mode != "symmetric" && mode != "wrap") {
    throw Error(fmt::format("unknown padding mode '{}'", mode),
                "the modes are constant, edge, reflect, symmetric and wrap");
  }
  if (std::ssize(before) != x.rank() || std::ssize(after) != x.rank()) {
    fail_on_shape("padding {} takes a pair of amounts for each of its {} axes, not {}", to_string(x.type()), x.rank(),
                  before.size());
  }
  Shape front;
  Shape back;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim size = x.shape()[axis], padded = size + before[axis] + after[axis];
    Dim kept = size + min(before[axis], 0) + min(after[axis], 0), start = -min(before[axis], 0),
        lead = max(before[axis], 0);
    // A constant also fills an axis from which more than all is cropped.
    if (kept != size) {
      builder.require_less_equal(
          0, mode == "constant" ? padded : kept,
          fmt::format("negative padding removes more than all of axis {} of {}", axis, to_string(x.type())));
    }
    const bool may_empty = mode == "constant" && kept != size && kept != padded && !provably_less_equal(0, kept);
    if (may_empty) {
      kept = max(kept, 0);
      start = min(start, size);
      lead = min(lead, max(padded, 0));
    }
    x = narrow(builder, x, axis, start, kept);
    front.push_back(lead);
    back.push_back(may_empty ? padded - kept - lead : max(after[axis], 0));
  }
  if (front == Shape(x.rank(), 0) && back == front) return x;
  if (mode == "constant") return builder.add(op::Pad{front, back}, {x, value ? value : builder.scalar(x.dtype(), 0)});
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (front[axis] == 0 && back[axis] == 0) continue;
    const Dim size = x.shape()[axis];
    const Value position =
        subtract(builder, positions(builder, front[axis] + size + back[axis]), builder.size(front[axis]));
    x = gather(builder, x, {padded_source(builder, position, size, mode)}, axis);
  }
  return x;
}

Values split_with_rest(Builder& builder, Value x, Shape lengths, int axis) {
  if (const auto open = std::ranges::find(lengths, Dim(-1)); open != lengths.end()) {
    Dim rest = x.shape()[axis] - 1;
    for (const Dim& length : lengths) rest = rest - length;
    *open = rest;
  }
  return split(builder, x, lengths, axis);
}

Value squeeze_fixed(Builder& builder, Value x) {
  Shape shape = x.shape();
  std::erase(shape, Dim(1));
  for (const Dim& size : shape)
    builder.require_less_equal(1, max(size - 1, 1 - size), "squeezing would remove an open axis of size 1");
  return builder.reshape(x, shape);
}

Value as_matrix(Builder& builder, Value x, std::int64_t axis) {
  const auto middle = x.shape().begin() + (axis == x.rank() ? axis : normalize_axis(axis, x.rank()));
  return builder.reshape(
      x, {element_count(Shape(x.shape().begin(), middle)), element_count(Shape(middle, x.shape().end()))});
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

// numpy.pad takes a number, one pair for every axis, or a pair for each.
Value pad(Builder& builder, Inputs in, Settings at) {
  const auto* list = std::get_if<Attribute::List>(&at.at("pad_width").content());
  const bool nested = list && (list->empty() || std::holds_alternative<Attribute::List>(list->front().content()));
  std::vector<Shape> pairs = nested ? at.shapes("pad_width") : std::vector<Shape>{at.dims("pad_width")};
  if (pairs.size() == 1) pairs = std::vector<Shape>(in[0].rank(), pairs[0]);
  Shape before;
  Shape after;
  for (const Shape& pair : pairs) {
    if (pair.empty() || pair.size() > 2)
      fail("an axis is padded by a pair [before, after], not by {}", to_string(pair));
    before.push_back(pair.front());
    after.push_back(pair.back());
  }
  return ops::pad(builder, in[0], before, after, at.text("mode"), in[1]);
}

// numpy.split takes a number of equal sections, or a list of the positions to cut at.
Values split(Builder& builder, Inputs in, Settings at) {
  const std::int64_t axis = at.integer("axis");
  if (!std::holds_alternative<Attribute::List>(at.at("indices_or_sections").content())) {
    return ops::split_evenly(builder, in[0], at.integer("indices_or_sections"), axis);
  }
  Values parts;
  Value start;
  for (const Dim& cut : at.dims("indices_or_sections")) {
    const Value stop = builder.size(cut);
    parts.push_back(ops::slice_axis(builder, in[0], axis, start, stop, 1));
    start = stop;
  }
  parts.push_back(ops::slice_axis(builder, in[0], axis, start, {}, 1));
  return parts;
}

}  // namespace

void add_movement_operators(Table& table) {
  const Parameter x = input("x");
  const Parameter first_axis = defaulted("axis", Kind::integer, 0);
  table.add("identity", "x itself", {x}, [](Builder&, Inputs in, Settings) { return in[0]; });
  table.add("shape", "The sizes of x, as an i64 vector", {x},
            [](Builder& builder, Inputs in, Settings) { return builder.sizes(in[0].shape(), {in[0].rank()}); });
  table.add("size", "The number of elements in x, or along one axis", {x, defaulted("axis", Kind::integer)},
            [](Builder& builder, Inputs in, Settings at) {
              const Shape& shape = in[0].shape();
              return builder.size(at.has("axis") ? shape[ops::normalize_axis(at.integer("axis"), in[0].rank())]
                                                 : element_count(shape));
            });
  table.add("reshape", "The same elements in another shape, of which one size may be -1",
            {x, required("shape", Kind::sizes)}, [](Builder& builder, Inputs in, Settings at) {
              const Shape shape = at.dims("shape");
              return shape == in[0].shape() ? builder.add(Op::reshape, in, at) : ops::reshape(builder, in[0], shape);
            });
  table.add("ravel", "The elements of x as a vector", {x},
            [](Builder& builder, Inputs in, Settings) { return ops::flatten(builder, in[0]); });
  table.add("squeeze", "Removes axes of size 1", {x, defaulted("axis", Kind::integers)},
            [](Builder& builder, Inputs in, Settings at) {
              return at.has("axis") ? ops::squeeze(builder, in[0], at.integers("axis")) : ops::squeeze(builder, in[0]);
            });
  table.add(
      "expand_dims", "Adds axes of size 1", {x, required("axis", Kind::integers)},
      [](Builder& builder, Inputs in, Settings at) { return ops::expand_dims(builder, in[0], at.integers("axis")); });
  table.add("transpose", "Reorders the axes, by default reversing them", {x, defaulted("axes", Kind::integers)},
            [](Builder& builder, Inputs in, Settings at) {
              const Ints same = identity_permutation(in[0].rank());
              const Ints axes = at.has("axes") ? at.integers("axes") : ops::reversed_axes(in[0]);
              return axes == same ? builder.add(op::Transpose{axes}, in) : ops::transpose(builder, in[0], axes);
            });
  table.add("swapaxes", "Exchanges two axes", {x, required("axis1", Kind::integer), required("axis2", Kind::integer)},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::swapaxes(builder, in[0], at.integer("axis1"), at.integer("axis2"));
            });
  table.add("moveaxis", "Moves one axis, keeping the others in order",
            {x, required("source", Kind::integer), required("destination", Kind::integer)},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::moveaxis(builder, in[0], at.integer("source"), at.integer("destination"));
            });
  table.add("flip", "Reverses the order along axes, by default all", {x, defaulted("axis", Kind::integers)},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::flip(builder, in[0],
                               at.has("axis") ? at.integers("axis") : identity_permutation(in[0].rank()));
            });
  table.add("roll", "Shifts elements along an axis, wrapping around",
            {x, input("shift", Literal::index), defaulted("axis", Kind::integer)},
            [](Builder& builder, Inputs in, Settings at) {
              if (at.has("axis")) return ops::roll(builder, in[0], in[1], at.integer("axis"));
              return builder.reshape(ops::roll(builder, ops::flatten(builder, in[0]), in[1], 0), in[0].shape());
            });
  table.add("concatenate", "Joins tensors along an axis", {input_list("arrays"), first_axis},
            [](Builder& builder, Inputs in, Settings at) { return ops::concatenate(builder, in, at.integer("axis")); });
  table.add("stack", "Joins tensors along a new axis", {input_list("arrays"), first_axis},
            [](Builder& builder, Inputs in, Settings at) { return ops::stack(builder, in, at.integer("axis")); });
  // A number and a list of one mean different things here, and only size_lists passes both through unchanged.
  table
      .add_many("split", "Cuts x into a number of equal sections, or at a list of positions",
                {x, required("indices_or_sections", Kind::size_lists), first_axis}, split)
      .results = Operator::kAnyNumber;
  table.add("tile", "Repeats the whole of x along each axis", {x, required("reps", Kind::sizes)},
            [](Builder& builder, Inputs in, Settings at) { return ops::tile(builder, in[0], at.dims("reps")); });
  table.add("repeat", "Repeats each element along an axis, by one count or by a count for each",
            {x, input("repeats", Literal::index), defaulted("axis", Kind::integer)},
            [](Builder& builder, Inputs in, Settings at) {
              if (at.has("axis")) return ops::repeat_each(builder, in[0], in[1], at.integer("axis"));
              return ops::repeat_each(builder, ops::flatten(builder, in[0]), in[1], 0);
            });
  table.add("pad", "Extends each axis by [before, after]. The mode is constant, edge, reflect, symmetric or wrap",
            {x, required("pad_width", Kind::size_lists), defaulted("mode", Kind::text, "constant"),
             optional_input("constant_values")},
            pad);
}

}  // namespace ingot::table
