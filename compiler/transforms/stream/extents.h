// The graph is studied for a long signal of a whole number of *units*, where a unit is the shortest block that its
// strides allow. Every clamp and rounding in a length then vanishes, and leaves a rate and an offset.
#pragma once

#include <limits>

#include "compiler/ir/builder.h"

namespace ingot::stream {

// Of a long signal. It is more than any window, and twice as many are few enough for a product of two lengths.
inline constexpr std::int64_t kFewestUnits = std::int64_t{1} << 22;
// Exporters write the largest i32, or more, for no bound at all.
inline constexpr double kNoBound = std::numeric_limits<std::int32_t>::max() - 1;

// A length of rate * units + offset.
struct Extent {
  std::int64_t rate, offset;
};

bool is_timed(const Dim& size);
bool is_timed(const Attributes& attributes);
Ints time_axes(Value value);
Extent extent_of(const Dim& size);           // Throws a refusal unless it has that form, with a rate of 0 or more.
std::int64_t fixed_number(const Dim& size);  // Throws a refusal unless it is constant.
Sizes with_units(std::int64_t units);

// Rewrites the graph's sizes in units, and returns the length of one.
std::int64_t measure_in_units(Graph& graph, const std::string& size);

// "cannot stream this: <reason>"
[[noreturn]] void refuse(const std::string& reason, const Message& hint = {}, const Location& location = {});

// A node is *local* if each step of its result comes from the same step of its inputs.
// The axis of the result that goes with a time axis of an input. Nothing if the node is not local there.
std::optional<int> follow_axis(const Node& node, std::size_t input, int axis);
bool is_local(const Node& node);
// Whether it is a view that takes an axis of fixed size as time, as when stored positions are cut to the signal's
// length.
bool reads_table(const Node& node);
// Adds the node again, for inputs and a result whose time axes have other lengths.
Value rebuild(Builder& builder, const Node& node, const Values& inputs, const Shape& shape);

}  // namespace ingot::stream
