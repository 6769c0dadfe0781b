#include "codegen/kernel/library.h"

#include <cmath>
#include <numbers>

namespace ingot::codegen {
namespace {

// As in runtime/kernels/fourier.h: a length with a larger prime factor is transformed as a convolution.
constexpr std::int64_t kLargestRadix = 31;
// The roots for a longer line would be over 256 KiB of weights, and computing them is then a small part of a call.
constexpr std::int64_t kLongestTable = 16384;
// How many threads can transform lines at once.
constexpr std::int64_t kMostCopies = 8;

Array roots_of_unity(std::int64_t n) {
  Array roots(DType::f64, {n, 2});
  for (std::int64_t k = 0; k < n; ++k) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
    roots.set_real(2 * k, std::cos(angle));
    roots.set_real(2 * k + 1, std::sin(angle));
  }
  return roots;
}

Operand size(const Dim& value) { return {DType::i64, value}; }
Operand buffer(const std::string& name) { return {DType::i64, name}; }

}  // namespace

bool has_only_small_factors(std::int64_t n) {
  for (std::int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    while (n > 1 && n % factor == 0) n /= factor;
  }
  return n <= 1;
}

Statement call_sort(const Node& node, Elements& elements) {
  const Value x = node.inputs[0];
  const auto axis = x.shape().begin() + node.attributes.integer("axis");
  return {.kind = Statement::Kind::invoke,
          .function = node.attributes.flag("descending") ? "argsort<true>" : "argsort<false>",
          .operands = {size(element_count(Shape(x.shape().begin(), axis))), size(*axis),
                       size(element_count(Shape(axis + 1, x.shape().end()))), buffer(elements.dense_buffer(x)),
                       buffer(Emitter::kOutput)}};
}

Statement call_fourier(const Node& node, Emitter& emitter, Elements& elements) {
  const Value x = node.inputs[0];
  const bool inverse = node.attributes.flag("inverse"), real = node.attributes.flag("real");
  const Dim length = node.attributes.dim("length");
  const Dim lines = element_count(Shape(x.shape().begin(), x.shape().end() - (real && !inverse ? 1 : 2)));
  const Dim copies = min(lines, kMostCopies);
  const bool fixed = length.is_constant(), tabled = fixed && length.value() > 0 && length.value() <= kLongestTable;
  const Dim count = fixed && real && length.value() % 2 == 0 ? length.value() / 2 : length;
  const Dim doubles = (tabled ? 0 : 2 * length) +
                      (fixed && has_only_small_factors(length.value()) ? 4 * copies : 14 + 12 * copies) * count;
  return {.kind = Statement::Kind::invoke,
          .function = fmt::format("fourier_transform<{}, {}>", inverse, real),
          .operands = {size(lines), size(length), size(copies),
                       buffer(tabled ? emitter.weight({roots_of_unity(length.value()), {}}) : "nullptr"),
                       buffer(emitter.scratch({DType::f64, {doubles}})), buffer(elements.dense_buffer(x)),
                       buffer(Emitter::kOutput)}};
}

Statement call_suppress(const Node& node, Emitter& emitter, Elements& elements) {
  const Shape& scores = node.inputs[1].shape();
  const Dim most = max(node.attributes.dim("most"), 0);
  const bool has_threshold = node.inputs.size() > 4;
  Statement call{.kind = Statement::Kind::invoke,
                 .function = fmt::format("suppress_boxes<{}, {}>", node.attributes.flag("centered"), has_threshold),
                 .operands = {size(scores[0]), size(scores[1]), size(scores[2]), size(most)}};
  for (const Value input : node.inputs) call.operands.push_back(buffer(elements.dense_buffer(input)));
  if (!has_threshold) call.operands.push_back(call.operands.back());  // Any number will do in its place.
  call.operands.push_back(buffer(emitter.scratch({DType::i64, {scores[2]}})));
  call.operands.push_back(buffer(emitter.scratch({node.inputs[0].dtype(), {4, most}})));
  call.operands.push_back(buffer(Emitter::kOutput));
  return call;
}

}  // namespace ingot::codegen
