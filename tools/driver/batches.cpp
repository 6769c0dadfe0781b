#include "tools/driver/batches.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "compiler/interpreter/interpreter.h"

namespace ingot {
namespace {

std::uint64_t split_mix(std::uint64_t& state) {
  std::uint64_t x = state += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

bool is_symbol(const Dim& size, const std::string& name) {
  return size.as_symbol() != nullptr && size.as_symbol()->name == name;
}

// One input, with what the user gave for it.
struct Source {
  Value input;
  Array data;
  bool by_name;

  // The axis called `batch`, or else the first.
  int axis() const {
    const auto named = std::ranges::find_if(input.shape(), [](const Dim& size) { return is_symbol(size, "batch"); });
    return named != input.shape().end() ? static_cast<int>(named - input.shape().begin()) : 0;
  }
  const Dim& declared() const { return input.shape()[axis()]; }
  std::int64_t rows() const { return data.shape()[axis()]; }

  // How surely it has the batch axis, from 0 for a scalar.
  int likelihood() const {
    if (input.rank() == 0) return 0;
    if (is_symbol(declared(), "batch")) return 5;
    return (declared() != rows() ? 3 : 1) + (by_name ? 0 : 1);
  }

  // Its own batch axis, or -1, given the input that surely has one.
  int axis_like(const Source& lead) const {
    if (input.rank() == 0) return -1;
    const Dim& batch = lead.declared();
    if (batch.is_constant()) return declared() == batch && (batch != rows() || rows() == lead.rows()) ? axis() : -1;
    const auto same = std::ranges::find(input.shape(), batch);
    if (same != input.shape().end()) return static_cast<int>(same - input.shape().begin());
    // Exporters often give each input's batch axis a name of its own, or none.
    const bool is_unnamed = is_symbol(declared(), input.name() + "_0");
    return !declared().is_constant() && (is_unnamed || (!by_name && rows() == lead.rows())) ? axis() : -1;
  }
};

std::int64_t choose_size(const Source& lead, std::optional<std::int64_t> size, std::int64_t usual) {
  const std::int64_t low = std::max<std::int64_t>(lead.declared().low(), 1), high = lead.declared().high();
  if (!size) size = std::min(std::max(usual, low), high);
  if (*size >= low && *size <= high) return *size;
  throw Error(fmt::format("a batch of {} does not fit input '{}' of type {}, which takes {} rows", *size,
                          lead.input.name(), to_string(lead.input.type()),
                          low >= high ? fmt::format("{}", high) : fmt::format("{} to {}", low, high)),
              "change --batch, or give the axis a name and no bound");
}

}  // namespace

Array take_rows(const Array& data, int axis, const Ints& rows) {
  Ints shape = data.shape();
  const std::int64_t all_rows = std::exchange(shape[axis], std::ssize(rows));
  Array taken(data.dtype(), shape);
  if (taken.size() == 0) return taken;
  const std::int64_t outer = element_count(Ints(shape.begin(), shape.begin() + axis));
  const std::int64_t bytes = data.byte_count() / outer / all_rows;
  std::byte* next = taken.mutable_data();
  for (std::int64_t i = 0; i < outer; ++i) {
    for (const std::int64_t row : rows) {
      std::memcpy(next, data.data() + (i * all_rows + row) * bytes, bytes);
      next += bytes;
    }
  }
  return taken;
}

Ints shuffled_rows(std::int64_t rows, std::uint64_t seed, std::int64_t epoch) {
  std::uint64_t state = split_mix(seed) + epoch;
  state = split_mix(state);
  Ints order(rows);
  std::iota(order.begin(), order.end(), 0);
  for (std::uint64_t left = rows; left > 1; --left) std::swap(order[left - 1], order[split_mix(state) % left]);
  return order;
}

Batches::Batches(const Graph& graph, const GivenInputs& given, std::optional<std::int64_t> size, std::int64_t usual)
    : data_(read_unchecked_inputs(graph, given)) {
  std::vector<Source> sources;
  for (const Value input : graph.body.parameters) {
    const Array& data = data_[sources.size()];
    if (data.rank() != input.rank() || data.dtype() != input.dtype()) {
      throw Error(fmt::format("input '{}' has the type {}, but its data is {}", input.name(), to_string(input.type()),
                              to_string(data.type())),
                  "give it that element type and that many axes");
    }
    sources.push_back({input, data, given.named.contains(input.name())});
  }
  const auto lead = std::ranges::max_element(sources, {}, &Source::likelihood);
  if (lead == sources.end() || lead->likelihood() == 0) {
    throw Error(fmt::format("graph '{}' has no input to cut into batches", graph.name),
                "to call it many times on the same inputs: ingot run --repeat N --save FILE");
  }
  rows_ = lead->rows();
  if (rows_ == 0) fail("the data of input '{}' has no rows", lead->input.name());
  size_ = choose_size(*lead, size, usual);
  least_ = lead->declared().low();
  for (const Source& source : sources) {
    const int axis = axes_.emplace_back(source.axis_like(*lead));
    if (axis < 0 || source.data.shape()[axis] == rows_) continue;
    throw Error(fmt::format("the data of input '{}' has {} rows, but that of '{}' has {}", source.input.name(),
                            source.data.shape()[axis], lead->input.name(), rows_),
                "give each one row for each example");
  }
  const Ints order(rows_, 0);
  for (const std::int64_t batch : {std::int64_t{0}, count() - 1}) bind_inputs(graph, inputs(order, batch));
}

std::vector<Array> Batches::inputs(const Ints& order, std::int64_t batch) const {
  Ints rows(std::max(rows_in(batch), least_));
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = order[(batch * size_ + i) % rows_];
  std::vector<Array> inputs = data_;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (axes_[i] >= 0) inputs[i] = take_rows(data_[i], axes_[i], rows);
  }
  return inputs;
}

}  // namespace ingot
