// Constants, sizes, and tensors that are made from those.
#include <charconv>
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

// Conversion from Python gives this number to a name that has no value yet, whatever type it will have.
bool marks_unset(Call& call, std::string_view name) {
  const std::vector<double> numbers = call.has_input(name) ? std::vector<double>() : call.reals(name);
  return call.operation.written_op != "full" && numbers.size() == 1 && std::abs(numbers[0] / 1.77113e27 - 1) < 1e-6;
}

// The older format keeps the exact number as text.
Value filling_of(Call& call, DType dtype) {
  const std::string text = call.has_input("value") ? "" : call.text("str_value");
  const char* end = text.data() + text.size();
  std::int64_t integer = 0;
  double real = 0;
  if (!text.empty() && is_integer(dtype) && std::from_chars(text.data(), end, integer).ptr == end)
    return call.builder.constant(Array::from_integers(dtype, {}, {integer}));
  if (!text.empty() && std::from_chars(text.data(), end, real).ptr == end) return call.builder.scalar(dtype, real);
  return call.scalar("value", dtype, 0);
}

reader::Datum filled_tensor(Call& call) {
  if (marks_unset(call, "value")) return {};
  return ops::full(call.builder, call.sizes("shape"), filling_of(call, call.dtype("dtype", DType::f32)));
}

Value filled_for_batch(Call& call) {
  Shape shape = call.sizes("shape");
  const Value x = call.tensor("input");
  shape[ops::normalize_axis(call.integer("output_dim_idx", 0), static_cast<int>(shape.size()))] =
      x.shape()[ops::normalize_axis(call.integer("input_dim_idx", 0), x.rank())];
  return ops::full(call.builder, shape, filling_of(call, call.dtype("dtype", DType::f32)));
}

Value listed_numbers(Call& call, std::string_view name, DType dtype, const Ints& shape) {
  if (std::ssize(shape) > kLargestRank || element_count(shape) != std::ssize(call.reals(name)))
    fail("{} do not fill the shape {}", count_of(std::ssize(call.reals(name)), "number"), to_string(shape));
  return call.builder.constant(is_float(dtype) ? Array::from_reals(dtype, shape, call.reals(name))
                                               : Array::from_integers(dtype, shape, call.integers(name)));
}

Value range_of_numbers(Call& call) {
  const DType dtype = call.dtype("dtype", call.tensor("start").dtype());
  const Values bounds = {call.scalar("start", dtype), call.scalar("end", dtype), call.scalar("step", dtype)};
  Value range;
  call.reading.with_bound(
      bounds, [&] { range = ops::arange(call.builder, bounds[0], bounds[1], bounds[2], call.operation.layer); });
  return range;
}

Value mask_of_lengths(Call& call) {
  Builder& builder = call.builder;
  const Value lengths = builder.cast(call.tensor(), DType::i64);
  Dim longest = call.size("max_len");
  if (longest.high() < 0) {
    const Value largest = ops::reduce(builder, Fn::maximum, lengths, identity_permutation(lengths.rank()), false);
    longest = call.reading.sizes(largest, call.op, call.operation.layer, {}, false)[0];
  }
  return builder.cast(ops::less(builder, ops::positions(builder, longest), ops::expand_dims(builder, lengths, {-1})),
                      call.dtype("out_dtype"));
}

}  // namespace

void add_creation_operators(OperatorTable& table) {
  table.add("full full_with_tensor", "value shape", filled_tensor);
  table.add("empty", "shape", filled_tensor);
  table.add("full_batch_size_like", "input", filled_for_batch);
  table.add("full_like", "x value", [](Call& call) {
    const Value x = call.tensor();
    return ops::full(call.builder, x.shape(), call.scalar("value", call.dtype("dtype", x.dtype()), 0));
  });
  table.add("full_int_array", "", [](Call& call) {
    return listed_numbers(call, "value", call.dtype("dtype"), {std::ssize(call.reals("value"))});
  });
  table.add("assign_value", "output", [](Call& call) {
    return marks_unset(call, "values") ? reader::Datum()
                                       : listed_numbers(call, "values", call.dtype("dtype"), call.integers("shape"));
  });
  table.add("shape shape64", "input", [](Call& call) {
    const Value x = call.tensor("input");
    return call.builder.cast(call.builder.sizes(x.shape(), {x.rank()}), call.op == "shape" ? DType::i32 : DType::i64);
  });
  table.add("numel", "input",
            [](Call& call) { return call.builder.size(element_count(call.tensor("input").shape())); });
  table.add("arange", "start end step", range_of_numbers);
  table.add("linspace", "start stop number", [](Call& call) {
    const Value points = ops::linspace(call.builder, call.scalar("start", DType::f64), call.scalar("stop", DType::f64),
                                       call.size("number"), true);
    return call.builder.cast(points, call.dtype("dtype"));
  });
  table.add("eye", "num_rows num_columns", [](Call& call) {
    const Dim rows = call.size("num_rows"), columns = call.size("num_columns");
    return ops::eye(call.builder, rows, columns == -1 ? rows : columns, 0, call.dtype("dtype", DType::f32));
  });
  table.add("one_hot", "x num_classes", [](Call& call) {
    return call.builder.cast(ops::one_hot(call.builder, call.tensor(), call.size("num_classes"), -1), DType::f32);
  });
  table.add("sequence_mask", "x max_len", mask_of_lengths);
  table.add("tril triu triangle", "x", [](Call& call) {
    return ops::triangle(call.builder, call.tensor(), call.builder.size(call.integer("diagonal", 0)),
                         call.op != "tril" && !call.flag("lower"));
  });
}

}  // namespace ingot::paddle
