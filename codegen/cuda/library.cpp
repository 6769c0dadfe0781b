#include "codegen/cuda/library.h"

#include "codegen/kernel/elements.h"
#include "codegen/kernel/library.h"

namespace ingot::codegen {
namespace {

// Each block that transforms lines has scratch of its own. Long lines get fewer blocks.
constexpr std::int64_t kMostFourierBlocks = 256;
constexpr std::int64_t kFourierBlocksOfOpenLength = 32;
constexpr std::int64_t kMostFourierNumbers = 1 << 22;

Statements transform(const Node& node, Emitter& emitter, Elements& elements) {
  const Value x = node.inputs[0];
  const auto [length, inverse, real] = node.as<op::Fourier>();
  const Dim lines = element_count(Shape(x.shape().begin(), x.shape().end() - (real && !inverse ? 1 : 2)));
  const Dim room = (length.is_constant() && has_only_small_factors(length.value()) ? 2 : 12) * max(length, 1);
  const Dim blocks = min(lines, room.is_constant() ? max(min(kMostFourierNumbers / room.value(), kMostFourierBlocks), 1)
                                                   : kFourierBlocksOfOpenLength);
  const Invoke call{"cuda/fourier",
                    "fourier_transform",
                    {Argument::flag("Inverse", inverse), Argument::flag("Real", real)},
                    {{"lines", lines},
                     {"length", length},
                     {"room", room},
                     {"scratch", emitter.scratch({DType::f64, {blocks, room, 2}})},
                     {"x", elements.dense_buffer(x)},
                     {"y", Emitter::kOutput}}};
  return {Launch{blocks, {call}}};
}

Statements suppress(const Node& node, Emitter& emitter, Elements& elements) {
  const Shape& scores = node.inputs[1].shape();
  const Dim most = max(node.as<op::Suppress>().most, 0), lines = scores[0] * scores[1];
  const Arguments sizes = {{"lines", lines}, {"classes", scores[1]}, {"count", scores[2]}, {"most", most}},
                  inputs = suppression_inputs(node, elements),
                  scratch = {{"standing", emitter.scratch({DType::u8, scores})},
                             {"lists", emitter.scratch({DType::i64, {lines, most + 1}})}};
  return {
      Launch{lines,
             {Invoke{"cuda/suppression", "suppress_lines", suppression_constants(node), sizes + inputs + scratch}}},
      Launch{
          1,
          {Invoke{
              "cuda/suppression", "join_lists", {}, {sizes[0], sizes[3], scratch[1], {"result", Emitter::kOutput}}}}}};
}

Statements factor(const Node& node, Emitter& emitter, Elements& elements) {
  const Invoke call = call_system("cuda/systems", node, emitter, elements);
  return {Launch{ceil_divide(*call.arguments[0].value.index(), kBlockThreads), {call}}};
}

}  // namespace

std::optional<Kernel> lower_to_gpu_library(const Node& kernel, const SortedStarts& starts) {
  const Block& region = kernel.regions[0];
  const Node& node = *region.results[0].node();
  if (element_count(node.output().shape()) == 0) return std::nullopt;
  if (node.op == Op::sort) return lower_sort(kernel, starts);
  const auto lower = node.op == Op::fourier                            ? transform
                     : node.op == Op::suppress                         ? suppress
                     : node.op == Op::solve || node.op == Op::cholesky ? factor
                                                                       : nullptr;
  if (lower == nullptr) return std::nullopt;
  Emitter emitter;
  Elements elements(emitter, region);
  for (Statement& call : lower(node, emitter, elements)) emitter.root()->add(std::move(call));
  return emitter.finish(kernel.output().type());
}

}  // namespace ingot::codegen
