#include "codegen/kernel/library.h"

#include <cmath>
#include <numbers>

#include "compiler/strings/functions.h"

namespace ingot::codegen {
namespace {

// The roots for a longer line would be over 256 KiB of weights, and computing them is then a small part of a call.
constexpr std::int64_t kLongestTable = 16384;
// How many threads can transform lines at once.
constexpr std::int64_t kMostCopies = 8;

constexpr std::string_view kStringHeader = "text/functions";

Array roots_of_unity(std::int64_t n) {
  Array roots(DType::f64, {n, 2});
  for (std::int64_t k = 0; k < n; ++k) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
    roots.set_real(2 * k, std::cos(angle));
    roots.set_real(2 * k + 1, std::sin(angle));
  }
  return roots;
}

// A sort's sizes: of the axes before its own, of that, and of those after.
Arguments sort_sizes(const Node& node) {
  const Shape& shape = node.inputs[0].shape();
  const auto axis = shape.begin() + node.axis();
  return {{"outer", element_count(Shape(shape.begin(), axis))},
          {"length", *axis},
          {"inner", element_count(Shape(axis + 1, shape.end()))}};
}

}  // namespace

bool has_only_small_factors(std::int64_t n) {
  for (std::int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    while (n > 1 && n % factor == 0) n /= factor;
  }
  return n <= 1;
}

Arguments suppression_inputs(const Node& node, Elements& elements) {
  Arguments inputs;
  // With no threshold for scores, any number will do in its place.
  for (const char* name : {"boxes", "scores", "limit", "iou_threshold", "score_threshold"}) {
    const bool is_given = inputs.size() < node.inputs.size();
    inputs.push_back(is_given ? Argument(name, elements.dense_buffer(node.inputs[inputs.size()]))
                              : Argument(name, inputs.back().value));
  }
  return inputs;
}

Arguments suppression_constants(const Node& node) {
  return {Argument::flag("Centered", node.as<op::Suppress>().centered),
          Argument::flag("HasThreshold", node.inputs.size() > 4)};
}

Invoke call_system(std::string_view header, const Node& node, Emitter& emitter, Elements& elements) {
  const Value a = node.inputs[0];
  const Arguments sizes = {{"count", element_count(Shape(a.shape().begin(), a.shape().end() - 2))},
                           {"n", a.shape().back()}};
  if (node.op == Op::cholesky)
    return {header, "cholesky", {}, sizes + Arguments{{"a", elements.dense_buffer(a)}, {"lower", Emitter::kOutput}}};
  return {header,
          "solve",
          {},
          sizes + Arguments{{"width", node.output().shape().back()},
                            {"a", elements.dense_buffer(a)},
                            {"b", elements.dense_buffer(node.inputs[1])},
                            {"factors", emitter.scratch(a.type())},
                            {"x", Emitter::kOutput}}};
}

Invoke call_cpu_system(const Node& node, Emitter& emitter, Elements& elements) {
  Invoke call = call_system("kernels/systems", node, emitter, elements);
  const auto if_constant = [](const Dim& size) { return size.is_constant() ? size : 0; };
  call.constants = {{"N", if_constant(node.inputs[0].shape().back())}};
  if (node.op == Op::solve) call.constants.emplace_back("Width", if_constant(node.output().shape().back()));
  return call;
}

Invoke call_sort(const Node& node, Elements& elements) {
  return {"kernels/sort",
          "argsort",
          {Argument::flag("Descending", node.as<op::Sort>().descending)},
          sort_sizes(node) + Arguments{{"keys", elements.dense_buffer(node.inputs[0])}, {"order", Emitter::kOutput}}};
}

Invoke call_fourier(const Node& node, Emitter& emitter, Elements& elements) {
  const Value x = node.inputs[0];
  const auto [length, inverse, real] = node.as<op::Fourier>();
  const Dim lines = element_count(Shape(x.shape().begin(), x.shape().end() - (real && !inverse ? 1 : 2)));
  const Dim copies = min(lines, kMostCopies);
  const bool fixed = length.is_constant(), tabled = fixed && length.value() > 0 && length.value() <= kLongestTable;
  const Dim count = fixed && real && length.value() % 2 == 0 ? length.value() / 2 : length;
  const Dim doubles = (tabled ? 0 : 2 * length) +
                      (fixed && has_only_small_factors(length.value()) ? 4 * copies : 14 + 12 * copies) * count;
  return {"kernels/fourier",
          "fourier_transform",
          {Argument::flag("Inverse", inverse), Argument::flag("Real", real)},
          {{"lines", lines},
           {"length", length},
           {"copies", copies},
           {"table", tabled ? emitter.weight({roots_of_unity(length.value()), {}}) : "nullptr"},
           {"scratch", emitter.scratch({DType::f64, {doubles}})},
           {"x", elements.dense_buffer(x)},
           {"y", Emitter::kOutput}}};
}

Invoke call_strings(const Node& node, Emitter& emitter, Elements& elements) {
  const op::Strings view = node.as<op::Strings>();
  const strings::StringFunction& function = strings::string_function(view.function);
  Arguments arguments = {{"count", element_count(node.inputs[0].shape())}};
  if (function.extent != strings::StringFunction::Extent::same)
    arguments.emplace_back("size", node.output().shape().back());
  for (const std::int64_t setting : view.settings) arguments.emplace_back("", setting);
  for (const Value input : node.inputs) {
    // The words of n-grams are only for making a table.
    arguments.emplace_back("", input.dtype() == DType::i32 ? "nullptr" : elements.dense_buffer(input));
  }
  for (const Array& table : function.tables != nullptr ? function.tables(node) : std::vector<Array>())
    arguments = arguments + Arguments{{"table", emitter.weight({table, {}})}, {"length", table.size()}};
  return {kStringHeader, "text_" + view.function, {}, arguments + Arguments{{"", Emitter::kOutput}}};
}

bool uses_strings(const Kernel& kernel) {
  return any_statement(kernel.body, [](const Statement& each) {
    return is<Invoke>(each) && each.as<Invoke>()->header == kStringHeader;
  });
}

Invoke call_suppress(const Node& node, Emitter& emitter, Elements& elements) {
  const Shape& scores = node.inputs[1].shape();
  const Dim most = max(node.as<op::Suppress>().most, 0);
  const Arguments sizes = {{"batch", scores[0]}, {"classes", scores[1]}, {"count", scores[2]}, {"most", most}},
                  inputs = suppression_inputs(node, elements),
                  outputs = {{"heap", emitter.scratch({DType::i64, {scores[2]}})},
                             {"kept", emitter.scratch({node.inputs[0].dtype(), {4, most}})},
                             {"result", Emitter::kOutput}};
  return {"kernels/suppression", "suppress_boxes", suppression_constants(node), sizes + inputs + outputs};
}

}  // namespace ingot::codegen
