#include "codegen/cuda/library.h"

#include "codegen/cuda/schedule.h"
#include "codegen/kernel/elements.h"
#include "codegen/kernel/library.h"

namespace ingot::codegen {
namespace {

// As in runtime/cuda/sort.h.
constexpr int kMergedRuns = 16;
// Each block that transforms lines has scratch of its own. Long lines get fewer blocks.
constexpr std::int64_t kMostFourierBlocks = 256;
constexpr std::int64_t kFourierBlocksOfOpenLength = 32;
constexpr std::int64_t kMostFourierNumbers = 1 << 22;

Statement routine(std::string function, Dim blocks, const Shape& sizes, const std::vector<std::string>& buffers) {
  Statement call{.kind = Statement::Kind::invoke, .function = std::move(function), .index = std::move(blocks)};
  for (const Dim& size : sizes) call.operands.push_back({DType::i64, size});
  for (const std::string& buffer : buffers) call.operands.push_back({DType::i64, buffer});
  return call;
}

Statements sort(const Node& node, Emitter& emitter, Elements& elements) {
  const Value x = node.inputs[0];
  const auto axis = x.shape().begin() + node.attributes.integer("axis");
  const Dim count = element_count(x.shape()), end = max(*axis, 2), run = emitter.kernel().new_position(end, "run");
  Statement call = routine(
      fmt::format("argsort<{}>", node.attributes.flag("descending")), ceil_divide(count, kBlockThreads),
      {run, element_count(Shape(x.shape().begin(), axis)), *axis, element_count(Shape(axis + 1, x.shape().end()))},
      {elements.dense_buffer(x), emitter.scratch({DType::i64, {axis->high() > kMergedRuns ? count : 1}}),
       Emitter::kOutput});
  call.symbol = run;
  call.end = end;
  call.multiple = kMergedRuns;
  return {std::move(call)};
}

Statements transform(const Node& node, Emitter& emitter, Elements& elements) {
  const Value x = node.inputs[0];
  const bool inverse = node.attributes.flag("inverse"), real = node.attributes.flag("real");
  const Dim length = node.attributes.dim("length");
  const Dim lines = element_count(Shape(x.shape().begin(), x.shape().end() - (real && !inverse ? 1 : 2)));
  const Dim room = (length.is_constant() && has_only_small_factors(length.value()) ? 2 : 12) * max(length, 1);
  const Dim blocks = min(lines, room.is_constant() ? max(min(kMostFourierNumbers / room.value(), kMostFourierBlocks), 1)
                                                   : kFourierBlocksOfOpenLength);
  return {routine(fmt::format("fourier_transform<{}, {}>", inverse, real), blocks, {lines, length, room},
                  {emitter.scratch({DType::f64, {blocks, room, 2}}), elements.dense_buffer(x), Emitter::kOutput})};
}

Statements suppress(const Node& node, Emitter& emitter, Elements& elements) {
  const Shape& scores = node.inputs[1].shape();
  const Dim most = max(node.attributes.dim("most"), 0), lines = scores[0] * scores[1];
  const bool has_threshold = node.inputs.size() > 4;
  std::vector<std::string> buffers;
  for (const Value input : node.inputs) buffers.push_back(elements.dense_buffer(input));
  if (!has_threshold) buffers.push_back(buffers.back());  // Any number will do in its place.
  buffers.push_back(emitter.scratch({DType::u8, scores}));
  buffers.push_back(emitter.scratch({DType::i64, {lines, most + 1}}));
  return {routine(fmt::format("suppress_lines<{}, {}>", node.attributes.flag("centered"), has_threshold), lines,
                  {lines, scores[1], scores[2], most}, buffers),
          routine("join_lists", 1, {lines, most}, {buffers.back(), Emitter::kOutput})};
}

}  // namespace

std::optional<Kernel> lower_to_gpu_library(const Node& kernel) {
  const Block& region = kernel.regions[0];
  const Node& node = *region.results[0].node();
  const auto lower = node.op == Op::sort       ? sort
                     : node.op == Op::fourier  ? transform
                     : node.op == Op::suppress ? suppress
                                               : nullptr;
  if (lower == nullptr || element_count(node.output().shape()) == 0) return std::nullopt;
  Emitter emitter;
  Elements elements(emitter, region);
  for (Statement& call : lower(node, emitter, elements)) emitter.root()->owner.body.push_back(std::move(call));
  return emitter.finish(kernel.output().type());
}

}  // namespace ingot::codegen
