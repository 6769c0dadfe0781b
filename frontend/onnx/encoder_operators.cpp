// The operators of ai.onnx.ml that turn categories and maps into features.
#include "compiler/ops/categories.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/registry.h"
#include "frontend/onnx/strings.h"

namespace ingot::onnx {
namespace {

Array integers_of(Call& call, std::string_view attribute) {
  const Ints values = call.integers(attribute);
  return Array::from_integers(DType::i64, {std::ssize(values)}, values);
}

// The list that is in one of the attributes STEM_strings, STEM_int64s, STEM_floats and STEM_tensor.
Array list_of(Call& call, const std::string& stem) {
  if (call.has(stem + "_strings")) return texts_of(call, stem + "_strings");
  if (call.has(stem + "_int64s")) return integers_of(call, stem + "_int64s");
  if (!call.has(stem + "_floats")) return call.tensor(stem + "_tensor");
  const std::vector<double> values = call.reals(stem + "_floats");
  return Array::from_reals(DType::f32, {std::ssize(values)}, values);
}

Value encoded(Call& call, const Array& keys, const Array& values) {
  Builder& builder = call.builder;
  const DType dtype = values.dtype();
  const Array fallback = call.has("default_tensor") ? call.tensor("default_tensor").reshaped({})
                         : dtype == DType::string   ? Array::from_texts({}, {call.text("default_string", "_Unused")})
                         : is_float(dtype)          ? Array::scalar(dtype, call.real("default_float", -0.0))
                                           : Array::from_integers(dtype, {}, {call.integer("default_int64", -1)});
  call.ignore({"default_string", "default_float", "default_int64"});
  return ops::look_up(builder, call.input(0), keys, builder.constant(values), builder.constant(fallback));
}

Value encoded_either_way(Call& call, const Array& texts, const Array& numbers) {
  return call.input(0).dtype() == DType::string ? encoded(call, texts, numbers) : encoded(call, numbers, texts);
}

Results label_encoder(Call& call) {
  if (!call.has("classes_strings")) return encoded(call, list_of(call, "keys"), list_of(call, "values"));
  const Array classes = texts_of(call, "classes_strings");
  Array places(DType::i64, classes.shape());
  for (std::int64_t i = 0; i < places.size(); ++i) places.set_integer(i, i);
  return encoded_either_way(call, classes, places);
}

Results one_hot_encoder(Call& call) {
  Builder& builder = call.builder;
  const Array categories = list_of(call, "cats");
  const Value x = call.input(0);
  const Value places = ops::index_of(builder, x.dtype() == DType::string ? x : builder.cast(x, DType::i64), categories);
  if (!call.flag("zeros", true)) {
    const Value is_known = ops::flatten(builder, ops::less(builder, -1, places));
    builder.add_node(op::Assert{"a category is not one that the encoder was fitted on"},
                     {ops::reduce(builder, Fn::logical_and, is_known, {0}, false)});
  }
  return builder.cast(ops::one_hot(builder, places, categories.size(), -1), DType::f32);
}

// Each input is cut or filled up to its width.
Results feature_vectorizer(Call& call) {
  Builder& builder = call.builder;
  Values parts = call.inputs_from(0);
  const Ints widths = call.integers("inputdimensions");
  if (widths.size() != parts.size()) fail("inputdimensions has {} entries for {} inputs", widths.size(), parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Value rows = ops::as_matrix(builder, builder.cast(parts[i], DType::f32), parts[i].rank() > 1 ? 1 : 0);
    parts[i] = ops::pad(builder, rows, {0, 0}, {0, widths[i] - rows.shape()[1]});
  }
  return ops::concatenate(builder, parts, 1);
}

// One row of `width`, without the values whose place is -1.
Value spread(Builder& builder, Value values, Value places, std::int64_t width) {
  const Value row = ops::scatter(builder, ops::zeros(builder, {width + 1}, values.dtype()), values, {places}, 0);
  return builder.reshape(ops::narrow(builder, row, 0, 0, width), {1, width});
}

// A map has become two inputs by now: its keys and its values.
Results dict_vectorizer(Call& call) {
  const Array keys =
      call.has("string_vocabulary") ? texts_of(call, "string_vocabulary") : integers_of(call, "int64_vocabulary");
  return spread(call.builder, call.input(1), ops::index_of(call.builder, call.input(0), keys), keys.size());
}

Results cast_map(Call& call) {
  Builder& builder = call.builder;
  const std::string target = call.choice("cast_to", {"TO_FLOAT", "TO_INT64"});
  const Value keys = call.input(0),
              values = builder.cast(call.input(1), target == "TO_FLOAT" ? DType::f32 : DType::i64);
  const std::int64_t width = call.integer("max_map", 1);
  if (call.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE")
    return ops::with_rank(builder, ops::take(builder, values, apply_operator(builder, "argsort", {keys})[0], 0), 2);
  const Value places = ops::where(builder, ops::less(builder, keys, builder.size(width)), keys, -1);
  return spread(builder, values, ops::maximum(builder, places, -1), width);
}

}  // namespace

void add_encoder_operators(OperatorTable& table) {
  table["ai.onnx.ml.LabelEncoder"] = label_encoder;
  table["ai.onnx.ml.CategoryMapper"] = [](Call& call) {
    return encoded_either_way(call, texts_of(call, "cats_strings"), integers_of(call, "cats_int64s"));
  };
  table["ai.onnx.ml.OneHotEncoder"] = one_hot_encoder;
  table["ai.onnx.ml.FeatureVectorizer"] = feature_vectorizer;
  table["ai.onnx.ml.DictVectorizer"] = dict_vectorizer;
  table["ai.onnx.ml.CastMap"] = cast_map;
}

}  // namespace ingot::onnx
