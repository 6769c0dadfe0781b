#include "codegen/cuda/tiled.h"

#include "codegen/cuda/nests.h"
#include "codegen/cuda/operands.h"
#include "codegen/cuda/schedule.h"
#include "codegen/kernel/blocks.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// A shorter piece saves less time than adding it to the others takes.
constexpr std::int64_t kShallowestPiece = 96;
constexpr std::int64_t kMostPiecesOfTile = 16;
// With few rows, smaller weights take no longer to read than a kernel takes to start.
constexpr std::int64_t kFewestWideWeights = 1 << 16;

bool is_on_cores(const Tile& kind) { return kind.panel_width > 1; }

Dim pieces_up_to(const Matrices& product, TileSize tile, std::int64_t shortest, std::int64_t most) {
  const Dim room = floor_divide(kMostPieces, max(tile_count(product, tile), 1));
  return max(min(room, min(floor_divide(product.depth(), shortest), most)), 1);
}

// The largest that is mostly full and leaves work for nearly every multiprocessor. Without tensor cores, each needs two
// blocks to keep busy.
TileSize usual_tile(const Matrices& product, const Tile& kind) {
  const std::int64_t rows =
      product.rows.is_constant() ? product.rows.value() : std::min(product.rows.high(), 4 * typical(product.rows));
  const auto fills = [](std::int64_t size, std::int64_t tile) {
    return 5 * size >= 4 * ((size + tile - 1) / tile * tile);
  };
  for (const TileSize tile : {TileSize{128, 128}, TileSize{128, 64}}) {
    if (fills(rows, tile.rows) && (tile.columns == 64 || fills(typical(product.columns), tile.columns)) &&
        10 * typical(tile_count(product, tile)) >= 9 * (is_on_cores(kind) ? kMultiprocessors : kMostPieces))
      return tile;
  }
  TileSize tile{64, 64};
  const auto is_sparse = [&] {
    return product.rows.is_constant() && tile.rows > 32 &&
           3 * typical(tile_count(product, tile) * pieces_up_to(product, tile, kShallowestPiece, kMostPiecesOfTile)) <
               2 * kMultiprocessors;
  };
  while (tile.rows > kind.rows && (2 * rows <= tile.rows || is_sparse())) tile.rows /= 2;
  return tile;
}

std::pair<TileSize, Dim> choose_tile(const Matrices& product, const Tile& kind, const Schedules& schedules) {
  std::vector<TileSize> sizes;
  for (std::int64_t rows = kind.rows; rows <= 128 && (rows == kind.rows || rows / 2 < product.rows.high()); rows *= 2) {
    sizes.push_back({rows, 64});
    if (product.columns.high() > 64) sizes.push_back({rows, 128});
  }
  const TileSize tile = schedules.choose({"tile", subject_of(*product.node)}, usual_tile(product, kind), sizes);
  return {tile, piece_count(product, tile, kShallowestPiece, kMostPiecesOfTile, schedules)};
}

std::string partial_sums(Emitter& emitter, DType dtype, const Dim& blocks, TileSize tile) {
  return emitter.scratch({dtype, {blocks.is_constant() ? blocks : kMostPieces, tile.rows, tile.columns}});
}

// Where the rows are open, each call launches the routine that suits their number.
Kernel lower_block_product(const Node& kernel, const Matrices& product, const Node& weights,
                           const GenerateOptions& options) {
  Emitter emitter;
  Callbacks callbacks(emitter, kernel, product);
  const PackedBlocks packed(emitter, weights);
  const Arguments operands = {{"a", callbacks.dense_left()}, {"codes", packed.codes}},
                  out = {{"out", Emitter::kOutput}};
  const Statements given = {
      callbacks.of_right([&](const Dim& column, const Dim& k) { return packed.scale(column, k); }),
      callbacks.of_right([&](const Dim& column, const Dim& k) { return packed.zero(column, k); }), callbacks.finish()};
  const Dim are_many = min(max(product.rows - kFewRows, 0), 1);
  if (are_many != 1) {
    const Arguments constants = {{"Width", packed.bits},
                                 {"Rows", std::min<std::int64_t>(product.rows.high(), kFewRows)}};
    const Invoke call{"cuda/blocks", "contract_few_rows", constants, Arguments{callbacks.sizes()} + operands + out,
                      given};
    emitter.root()->add(Launch{ceil_divide(product.columns, 16) * (min(product.rows, 1) - are_many), {call}});
  }
  if (are_many != 0) {
    const auto [tile, pieces] =
        choose_tile(product, tiles_for({Device::cuda}, DType::f32, DType::f32).at(0), options.schedules);
    const Dim blocks = tile_count(product, tile) * pieces;
    const std::string partial = pieces == 1 ? "nullptr" : partial_sums(emitter, DType::f32, blocks, tile);
    const Invoke call{
        "cuda/blocks",
        "contract_blocks",
        {{"Width", packed.bits}, {"Tile", fmt::format("SingleTile<{}, {}>", tile.rows, tile.columns)}},
        Arguments{callbacks.sizes(), {"pieces", pieces}} + operands + Arguments{{"partial", partial}} + out,
        given};
    emitter.root()->add(Launch{blocks * are_many, {call}});
  }
  return emitter.finish(kernel.output().type());
}

}  // namespace

Dim tile_count(const Matrices& product, TileSize tile) {
  return product.batches * ceil_divide(product.rows, tile.rows) * ceil_divide(product.columns, tile.columns);
}

Dim piece_count(const Matrices& product, TileSize tile, std::int64_t shortest, std::int64_t most,
                const Schedules& schedules) {
  if (pieces_up_to(product, tile, shortest, most) == 1) return 1;
  return pieces_up_to(product, tile, shortest,
                      schedules.choose<std::int64_t>({"most pieces", subject_of(*product.node)}, most, {1, 2, 6, 64}));
}

std::optional<Matrices> find_tiled_product(const Node& kernel) {
  std::optional<Matrices> product = find_matrices(kernel);
  if (!product || product->columns.high() < 8) return std::nullopt;
  if (product->rows.high() > kFewRows || find_block_operands(*product->node)) return product;
  // Loops read a transposed operand in quads too, and have a warp for each column.
  const bool is_wide =
      typical(product->depth() * product->columns) >= kFewestWideWeights && product->columns.high() >= 64;
  return is_wide && product->right.node_if(Op::transpose) == nullptr ? product : std::nullopt;
}

Kernel lower_to_gpu_tiles(const Node& kernel, const Matrices& product, const GenerateOptions& options) {
  if (const std::optional<BlockOperands> blocks = find_block_operands(*product.node))
    return lower_block_product(kernel, product, *blocks->weights, options);
  Emitter emitter;
  Callbacks callbacks(emitter, kernel, product);
  const Tile kind = tiles_for(options.target, callbacks.left_type(), callbacks.right_type()).at(0);
  const bool on_cores = is_on_cores(kind);
  const auto [tile, pieces] = choose_tile(product, kind, options.schedules);
  const Dim blocks = tile_count(product, tile) * pieces;
  const bool splits = pieces.high() > 1;
  Side left = callbacks.left(on_cores);
  Side right = on_cores ? callbacks.right(true, kind.layout()) : callbacks.right(false);
  Invoke call{"cuda/contraction",
              splits ? "contract_in_pieces" : "contract",
              {{"Tile", fmt::format("{}<{}, {}{}>", kind.type, tile.rows, tile.columns,
                                    multiplies_bytes(*product.node) ? fmt::format(", {}", product.fill()) : "")},
               {"LeftGrain", left.grain},
               {"RightGrain", right.grain}},
              {callbacks.sizes()},
              {},
              {kind}};
  if (splits) call.arguments.emplace_back("pieces", pieces);
  call.arguments.insert(call.arguments.end(), {{"a", left.buffer}, {"b", right.buffer}});
  if (splits) call.arguments.emplace_back("partial", partial_sums(emitter, kind.sums, blocks, tile));
  call.arguments.emplace_back("out", Emitter::kOutput);
  // Elements fetched singly, a transposed left operand and a convolution's windows each take the largest tile past 128
  // registers, and spilling would cost what a second block gains.
  const bool is_plain =
      on_cores
          ? is_half(kind.left) && left.grain.ends_with("_in_slices") && right.grain.ends_with("_in_slices")
          : kind.right == DType::f32 && left.grain == "Grain::depth_in_quads" && right.grain.ends_with("_in_quads");
  const bool is_lean = is_plain && left.is_linear && !splits && tile.rows == 128 && tile.columns == 128;
  call.callbacks = {std::move(left.offset), std::move(right.offset), callbacks.finish()};
  emitter.root()->add(Launch{.blocks = blocks, .body = {std::move(call)}, .is_lean = is_lean});
  return emitter.finish(kernel.output().type());
}

}  // namespace ingot::codegen
