// Attention as one kernel, on the tensor cores if it is all 16-bit floats.
#include "codegen/cuda/nests.h"
#include "codegen/cuda/operands.h"
#include "codegen/cuda/schedule.h"
#include "codegen/cuda/tiled.h"
#include "compiler/analysis/block_operands.h"

namespace ingot::codegen {
namespace {

constexpr std::int64_t kWidestValues = 256;  // Each 128 columns of the values need all the scores again.
constexpr std::int64_t kWidestOnCores = 128;
constexpr std::int64_t kFewestKeysInPiece = 256, kMostPiecesOfKeys = 32;

std::string format_of(DType dtype) {
  return dtype == DType::f16 ? "Halves" : dtype == DType::bf16 ? "BrainHalves" : "Singles";
}

// The tensor cores take the softmax's terms in that type too, so the model must round them or the result to it.
bool suits_cores(const Attention& attention, const Callbacks& scoring, const Callbacks& mixing) {
  const DType half = scoring.left_type();
  const auto fits = [](const Dim& size) { return size.low() > 0 && size.high() <= kWidestOnCores; };
  return is_half(half) && mixing.right_type() == half && fits(attention.scoring.depth()) &&
         fits(attention.mixing.columns) &&
         (attention.mixing.left.dtype() == half || attention.stages.back()->output().dtype() == half);
}

}  // namespace

bool suits_gpu(const Attention& attention) {
  const auto is_tiled = [](const Matrices& product) {
    return product.columns.high() >= 8 && !find_block_operands(*product.node);
  };
  // For few queries, one launch is worth a tile that is mostly empty only if there are many keys.
  return is_tiled(attention.scoring) && is_tiled(attention.mixing) &&
         attention.mixing.columns.high() <= kWidestValues &&
         (attention.mixing.rows.high() > kFewRows || attention.mixing.depth().high() >= kKeysAtOnce);
}

Kernel lower_attention(const Attention& attention, const Schedules& schedules) {
  const Matrices& product = attention.mixing;
  Emitter emitter;
  Callbacks scoring(emitter, *attention.stages[0], attention.scoring),
      mixing(emitter, *attention.stages.back(), product);
  const bool on_cores = suits_cores(attention, scoring, mixing);
  Side queries = scoring.left(on_cores), keys = scoring.right(on_cores), values = mixing.right(on_cores);
  Statement score = scoring.finish([&](const Scalar& element, const Dim& position) {
    Elements softmax(emitter, attention.stages[1]->regions[0]);
    softmax.supply(attention.link, emitter.cast(element, attention.link.dtype()));
    return softmax.at(attention.scores, unflatten(position, attention.scores.shape()));
  });

  TileSize tile{on_cores ? kQueriesOnCores : 32, product.columns.high() <= 64 ? 64 : 128};
  if (!on_cores && (product.rows.high() <= 16 || typical(tile_count(product, tile)) < kMultiprocessors)) tile.rows = 16;
  if (!on_cores)
    tile = schedules.choose({"tile", subject_of(*product.node)}, tile, {{16, tile.columns}, {32, tile.columns}});
  const Dim pieces = piece_count(product, tile, kFewestKeysInPiece, kMostPiecesOfKeys, schedules),
            blocks = tile_count(product, tile) * pieces;
  const Dim lines = min(blocks, kMostPieces) * min(product.rows, tile.rows);
  const Arguments sizes = on_cores ? Arguments{{"Kind", fmt::format("Factors::{}", name_of(scoring.left_type()))},
                                               {"Features", 32 * ceil_divide(attention.scoring.depth().high(), 32)}}
                                   : Arguments{{"KeyFormat", format_of(scoring.right_type())},
                                               {"ValueFormat", format_of(mixing.right_type())},
                                               {"Rows", tile.rows}};
  Invoke call{
      on_cores ? "cuda/tensor_attention" : "cuda/attention",
      on_cores ? "attend_on_cores" : "attend",
      sizes + Arguments{{"Columns", tile.columns},
                        {on_cores ? "Form" : "Kind", fmt::format("Softmax::{}", attention.kind)},
                        Argument::flag("Masked", has_plain_mask(attention)),
                        {"QueryGrain", queries.grain},
                        {"KeyGrain", keys.grain},
                        {"ValueGrain", values.grain}},
      {mixing.sizes(),
       {"features", attention.scoring.depth()},
       {"pieces", pieces},
       {"queries", queries.buffer},
       {"keys", keys.buffer},
       {"values", values.buffer},
       {"partial", pieces == 1 ? "nullptr" : emitter.scratch({DType::f32, {lines, tile.columns + kQuad}})},
       {"out", Emitter::kOutput}},
      {std::move(queries.offset), std::move(keys.offset), std::move(score), std::move(values.offset), mixing.finish()}};
  emitter.root()->add(Launch{blocks, {std::move(call)}});
  return emitter.finish(attention.stages.back()->output().type());
}

}  // namespace ingot::codegen
