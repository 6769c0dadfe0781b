// Lists of tensors, the TensorArrays of TensorFlow 1, and optional values.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/sizes.h"
#include "compiler/support/shape_error.h"
#include "frontend/common/counted_loops.h"
#include "frontend/common/sequences.h"
#include "frontend/tensorflow/indexing.h"
#include "frontend/tensorflow/lists.h"

namespace ingot::tensorflow {
namespace {

constexpr const char* kGrows = "grows";  // As the text of a TensorArray's handle.
constexpr const char* kUnlikeElements = "the elements of a list must all have one shape";

Item list_of(Value rows) {
  if (rows.rank() == 0) fail_on_shape("a list cannot be made of a scalar");
  Item list(Item::Kind::list);
  list.tensor = rows;
  return list;
}

Dim length_of_list(const Item& list) { return list.tensor ? list.tensor.shape()[0] : list.length; }

// The type that an input gives to the elements, if it has no unknown size.
std::optional<Type> stated_element(Call& call, int input) {
  const Value shape = call.tensor(input);
  const std::optional<Shape> sizes = shape.rank() == 1 ? ops::exact_sizes(call.builder, shape) : std::nullopt;
  const std::optional<ElementType> type = find_element_type(call.integer("element_dtype"));
  if (!type || type->is_complex || !sizes ||
      !std::ranges::all_of(*sizes, [](const Dim& size) { return size.low() >= 0; }))
    return {};
  return Type{type->dtype, *sizes};
}

Item blank_list(Builder& builder, const Dim& length, const std::optional<Type>& element = {}) {
  builder.require_less_equal(0, length, "a list cannot have a negative length");
  Item list(Item::Kind::list);
  list.length = length;
  return element ? with_element_type(builder, list, *element) : list;
}

// The stacked elements. Those of a blank list have the shape that the input `shape` states.
Value rows_at(Call& call, int input, int shape) {
  const Item& list = call.item(input, Item::Kind::list);
  if (list.tensor) return list.tensor;
  const std::optional<Type> element = shape > 0 ? stated_element(call, shape) : std::nullopt;
  if (!element) fail_on_shape("it reads a list that nothing has been put in");
  return with_element_type(call.builder, list, *element).tensor;
}

// The rows of a list, and a tensor whose last axes are fitted to its elements.
std::pair<Value, Value> fit_to_list(Builder& builder, const Item& list, Value x, int leading) {
  if (x.rank() < leading) fail_on_shape("{} has too few axes", to_string(x.type()));
  Type own = x.type();
  own.shape.erase(own.shape.begin(), own.shape.begin() + leading);
  const Item filled = with_element_type(builder, list, own);
  Shape shape = element_type_of(filled).shape;
  shape.insert(shape.begin(), x.shape().begin(), x.shape().begin() + leading);
  return {filled.tensor, ops::with_shape(builder, x, shape, kUnlikeElements)};
}

Item set_item(Call& call, const Item& list, bool may_grow) {
  Builder& builder = call.builder;
  const auto [rows, item] = fit_to_list(builder, list, call.tensor(2), 0);
  const Value place = reader::as_position(builder, call.tensor(1));
  return list_of(may_grow ? reader::put_or_append(builder, rows, item, place, call.node.name)
                          : ops::scatter(builder, rows, item, {place}, 0));
}

Value resized_rows(Builder& builder, Value rows, const Dim& length) {
  Shape after(rows.rank());
  after[0] = max(length - rows.shape()[0], 0);
  return ops::narrow(builder, ops::pad(builder, rows, Shape(rows.rank()), after), 0, 0, length);
}

// Only a write past the end asks for a length that depends on data.
Item resize_list(Call& call) {
  const Item& list = call.item(0, Item::Kind::list);
  const Dim length = call.size(1, length_of_list(list) + 1);
  return list.tensor ? list_of(resized_rows(call.builder, list.tensor, length)) : blank_list(call.builder, length);
}

Item push_item(Call& call) {
  const Item& list = call.item(0, Item::Kind::list);
  const auto [rows, item] = fit_to_list(call.builder, list, call.tensor(1), 0);
  Item longer = list_of(ops::concatenate(call.builder, {rows, ops::expand_dims(call.builder, item, {0})}, 0));
  if ((list.is_blank_list() && list.length == 0) || list.sizes == item.known()) longer.sizes = item.known();
  return longer;
}

Items pop_item(Call& call) {
  Builder& builder = call.builder;
  const Value rows = rows_at(call, 0, 1);
  const Dim rest = max(rows.shape()[0] - 1, 0);
  Item shorter = list_of(ops::narrow(builder, rows, 0, 0, rest));
  shorter.sizes = call.item(0).sizes;
  if (!shorter.sizes) return {shorter, ops::gather(builder, rows, {builder.size(rest)}, 0)};
  return {shorter, builder.cast(builder.sizes(*shorter.sizes, evaluate(element_type_of(shorter).shape)), rows.dtype())};
}

// tf.range(n) of all the rows, as unstacking and stacking a TensorArray give, changes nothing.
bool takes_every_row(Call& call, int input, const Dim& count) {
  std::optional<Call> range = call.source(input, "Range");
  const auto is = [&](int place, const Dim& size) { return range->tensor(place).known() == Shape{size}; };
  return range && is(0, 0) && is(1, count) && is(2, 1);
}

Item scatter_items(Call& call, const Item& list, int values, int indices, bool may_grow) {
  const auto [rows, items] = fit_to_list(call.builder, list, call.tensor(values), 1);
  const Dim count = items.shape()[0];
  if (takes_every_row(call, indices, count) && (count == rows.shape()[0] || (may_grow && rows.shape()[0] == 0)))
    return list_of(items);
  const Dim length = may_grow ? max(rows.shape()[0], count_after_largest(call, call.tensor(indices))) : rows.shape()[0];
  return list_of(
      ops::scatter(call.builder, resized_rows(call.builder, rows, length), items, {call.tensor(indices)}, 0));
}

Value gather_items(Call& call, Value rows) {
  return takes_every_row(call, 1, rows.shape()[0]) ? rows : ops::gather(call.builder, rows, {call.tensor(1)}, 0);
}

Values concatenate_items(Call& call, Value rows) {
  if (rows.rank() < 2) fail_on_shape("scalars cannot be concatenated");
  return {reader::concatenate(call.builder, {.rows = rows}, 0, false, call.node.name),
          ops::full(call.builder, {rows.shape()[0]}, call.builder.size(rows.shape()[1]))};
}

Value element_shape(Call& call) {
  const Item& list = call.item(0, Item::Kind::list);
  const DType dtype = call.dtype("shape_type");
  return list.tensor ? sizes_as(call.builder, element_type_of(list).shape, dtype) : call.builder.scalar(dtype, -1);
}

// Its elements travel with its second result, the "flow" that orders the reads and writes.
void add_tensor_arrays(OperatorTable& table) {
  table.add("TensorArrayV3 -> handle flow", [](Call& call) {
    return Items{Item(Item::Kind::handle, call.flag("dynamic_size") ? kGrows : ""),
                 blank_list(call.builder, call.size(0))};
  });
  table.add("TensorArrayWriteV3",
            [](Call& call) { return set_item(call, call.item(3, Item::Kind::list), call.item(0).text == kGrows); });
  table.add("TensorArrayScatterV3", [](Call& call) {
    return scatter_items(call, call.item(3, Item::Kind::list), 2, 1, call.item(0).text == kGrows);
  });
  table.add("TensorArrayReadV3", [](Call& call) {
    return ops::take(call.builder, rows_at(call, 2, 0), reader::as_position(call.builder, call.tensor(1)), 0);
  });
  table.add("TensorArrayGatherV3", [](Call& call) { return gather_items(call, rows_at(call, 2, 0)); });
  table.add("TensorArrayConcatV3 -> value lengths",
            [](Call& call) { return concatenate_items(call, rows_at(call, 1, 0)); });
  table.add("TensorArraySizeV3", [](Call& call) {
    return ops::size_as(call.builder, length_of_list(call.item(1, Item::Kind::list)), DType::i32);
  });
}

// The gradient of a branch takes what the forward branch made in this way.
void add_optional_values(OperatorTable& table) {
  const auto optional_of = [](Call& call) {
    if (call.count() > 1) call.refuse("several tensors");
    Item item(Item::Kind::optional);
    item.present = call.builder.scalar(DType::boolean, call.count());
    if (call.count() > 0) item.tensor = call.tensor(0);
    if (call.count() > 0) item.sizes = item.tensor.known();
    return item;
  };
  table.add("OptionalNone OptionalFromValue", optional_of);
  table.add("OptionalHasValue", [](Call& call) { return call.item(0, Item::Kind::optional).present; });
  table.add("OptionalGetValue", [](Call& call) {
    const Item& item = call.item(0, Item::Kind::optional);
    if (!item.tensor) fail_on_shape("the optional value is empty");
    if (item.sizes)
      return call.builder.cast(call.builder.sizes(*item.sizes, evaluate(item.tensor.shape())), item.tensor.dtype());
    return item.tensor;
  });
}

}  // namespace

Item with_element_type(Builder& builder, Item list, const Type& element) {
  if (!list.is_blank_list()) return list;
  Shape shape = element.shape;
  shape.insert(shape.begin(), list.length);
  list.tensor = ops::zeros(builder, shape, element.dtype);
  return list;
}

Type element_type_of(const Item& list) {
  return {list.tensor.dtype(), {list.tensor.shape().begin() + 1, list.tensor.shape().end()}};
}

void add_list_operators(OperatorTable& table) {
  add_tensor_arrays(table);
  add_optional_values(table);
  table.add("EmptyTensorList", [](Call& call) { return blank_list(call.builder, 0); });
  table.add("TensorListReserve",
            [](Call& call) { return blank_list(call.builder, call.size(1), stated_element(call, 0)); });
  table.add("TensorListFromTensor", [](Call& call) { return list_of(call.tensor(0)); });
  table.add("TensorListStack", [](Call& call) { return rows_at(call, 0, 1); });
  table.add("TensorListLength", [](Call& call) {
    return ops::size_as(call.builder, length_of_list(call.item(0, Item::Kind::list)), DType::i32);
  });
  table.add("TensorListElementShape", element_shape);
  table.add("TensorListGetItem", [](Call& call) {
    return ops::take(call.builder, rows_at(call, 0, 2), reader::as_position(call.builder, call.tensor(1)), 0);
  });
  table.add("TensorListSetItem", [](Call& call) {
    return set_item(call, call.item(0, Item::Kind::list), call.flag("resize_if_index_out_of_bounds"));
  });
  table.add("TensorListResize", resize_list);
  table.add("TensorListPushBack", push_item);
  table.add("TensorListPopBack -> output_handle tensor", pop_item);
  table.add("TensorListGather", [](Call& call) { return gather_items(call, rows_at(call, 0, 2)); });
  table.add("TensorListScatter TensorListScatterV2", [](Call& call) {
    const Dim length = call.count() > 3 ? call.size(3) : -1;
    return scatter_items(call, blank_list(call.builder, max(length, 0)), 0, 1, length == -1);
  });
  table.add("TensorListScatterIntoExistingList", [](Call& call) {
    const Item& list = call.item(0, Item::Kind::list);
    return scatter_items(call, list, 1, 2, length_of_list(list) == 0);
  });
  table.add("TensorListConcatV2 -> tensor lengths",
            [](Call& call) { return concatenate_items(call, rows_at(call, 0, 1)); });
}

}  // namespace ingot::tensorflow
