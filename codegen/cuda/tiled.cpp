#include "codegen/cuda/tiled.h"

#include "codegen/cuda/nests.h"
#include "codegen/cuda/schedule.h"
#include "codegen/kernel/elements.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;

// As in runtime/cuda/state.h.
constexpr std::int64_t kMostPieces = 264;
// A shorter piece saves less time than adding it to the others takes.
constexpr std::int64_t kShortestPiece = 96;
constexpr std::int64_t kMostPiecesOfTile = 16;

struct TileSize {
  std::int64_t rows, columns;
};

Dim tile_count(const Matrices& product, TileSize tile) {
  return product.batches * ceil_divide(product.rows, tile.rows) * ceil_divide(product.columns, tile.columns);
}

Dim piece_count(const Matrices& product, TileSize tile) {
  const Dim most = min(floor_divide(product.depth(), kShortestPiece), kMostPiecesOfTile);
  return max(min(floor_divide(kMostPieces, max(tile_count(product, tile), 1)), most), 1);
}

// The largest that is mostly full and leaves work for every multiprocessor.
TileSize choose_tile(const Matrices& product, std::int64_t fewest_rows) {
  const std::int64_t rows =
      product.rows.is_constant() ? product.rows.value() : std::min(product.rows.high(), 4 * typical(product.rows));
  const auto fills = [](std::int64_t size, std::int64_t tile) {
    return 5 * size >= 4 * ((size + tile - 1) / tile * tile);
  };
  for (const TileSize tile : {TileSize{128, 128}, TileSize{128, 64}}) {
    if (fills(rows, tile.rows) && (tile.columns == 64 || fills(typical(product.columns), tile.columns)) &&
        typical(tile_count(product, tile)) >= kMostPieces)
      return tile;
  }
  TileSize tile{64, 64};
  const auto is_sparse = [&] {
    return product.rows.is_constant() && tile.rows > 32 &&
           3 * typical(tile_count(product, tile) * piece_count(product, tile)) < 2 * kMultiprocessors;
  };
  while (tile.rows > fewest_rows && (2 * rows <= tile.rows || is_sparse())) tile.rows /= 2;
  return tile;
}

// An operand as runtime/cuda/tile.h reads it.
struct Side {
  Operand buffer;
  std::string grain;
  Statement offset;
};

// The callbacks of one product.
class Callbacks {
 public:
  Callbacks(Emitter& emitter, const Node& kernel, const Matrices& product)
      : emitter_(emitter),
        elements_(emitter, kernel.regions[0]),
        root_(kernel.regions[0].results[0]),
        product_(product) {}

  Side left() {
    const Value x = product_.node->inputs[0];
    const Source source = source_of(x);
    const auto offset_of = [&](const Dim& batch, const Shape& row, const Shape& tap, const Dim& along,
                               Matrices::Bounds& bounds) {
      Shape index = product_.left_index(batch, row, tap, bounds);
      index.back() = index.back() + along;
      return source.offset(index);
    };
    Matrices::Bounds bounds;
    const Shape window = to_shape(product_.taps), any_row = positions(product_.row_shape);
    const Dim along = position(product_.length);
    const Dim any = offset_of(position(product_.batches), any_row, positions(window), along, bounds);
    const bool across = !steps_by_one(any, along) && bounds.empty() && steps_by_one(any, any_row.back());
    const std::string grain = across ? grain_of("across", true, product_.row_shape.back())
                                     : grain_of("depth", steps_by_one(any, along), product_.length);

    const auto [scope, batch, row, k] = open(product_.rows, "row", product_.depth(), "k", "");
    const Dim tap = element_count(window) == 1 ? 0 : floor_divide(k, product_.length);
    bounds.clear();
    Scalar offset = emitter_.index(offset_of(batch, unflatten(row, product_.row_shape), unflatten(tap, window),
                                             k - tap * product_.length, bounds));
    for (const auto& [at, size] : bounds) {
      const Scalar inside = emitter_.call("within", DType::boolean, {emitter_.index(at), emitter_.index(size)});
      offset = emitter_.call("where", DType::i64, {inside, offset, emitter_.index(-1)});
    }
    return {{x.dtype(), source.buffer}, grain, close(scope, DType::i64, offset)};
  }

  Side right() {
    const Value w = product_.node->inputs[1];
    const Source source = source_of(w);
    const auto [scope, batch, column, k] = open(product_.columns, "column", product_.depth(), "k", "");
    const Dim offset = source.offset(product_.right_index(batch, k, column));
    const bool deep = !steps_by_one(offset, column) && steps_by_one(offset, k);
    const std::string grain = deep ? grain_of("depth", true, product_.depth())
                                   : grain_of("across", steps_by_one(offset, column), product_.columns);
    return {{w.dtype(), source.buffer}, grain, close(scope, DType::i64, emitter_.index(offset))};
  }

  // `then` may take an element of the kernel's result further, given its position.
  Statement finish(const std::function<Scalar(const Scalar&, const Dim&)>& then = {}) {
    const auto [scope, batch, row, column] = open(product_.rows, "row", product_.columns, "column", "sum");
    elements_.supply(product_.node->output(), {{DType::f32, "sum"}, scope});
    // Fusion leaves only maps and reshapes after a contraction, so the root has its elements in the same order.
    const Dim at = product_.result_position(batch, row, column);
    const Scalar result = elements_.at(root_, unflatten(at, root_.shape()));
    return close(scope, root_.dtype(), then ? then(result, at) : result);
  }

  // A call that starts with runtime/cuda/contraction.h's Product.
  Statement routine(std::string function, Dim blocks) const {
    Statement call{.kind = Kind::invoke, .function = std::move(function), .index = std::move(blocks)};
    for (const Dim& size : {product_.batches, product_.rows, product_.columns, product_.depth(),
                            product_.result_position(1, 0, 0), product_.result_position(0, 1, 0)})
      call.operands.push_back({DType::i64, size});
    call.grouped = static_cast<int>(call.operands.size());
    return call;
  }

 private:
  struct Source {
    std::string buffer;
    std::function<Dim(const Shape&)> offset;
  };

  // What is not a view of memory, such as an iota, is first written out.
  Source source_of(Value x) {
    if (const std::optional<Elements::Place> place = elements_.place_of(x, Shape(x.rank())))
      return {emitter_.input(place->buffer),
              [this, x](const Shape& index) { return elements_.place_of(x, index)->offset; }};
    const std::string buffer = emitter_.scratch(x.type());
    elements_.for_each_index(x.shape(), [&](Scope* scope, const Shape& index) {
      emitter_.store(scope, buffer, x.dtype(), flatten(index, x.shape()), elements_.at(x, index));
    });
    return {buffer, [x](const Shape& index) { return flatten(index, x.shape()); }};
  }

  static bool steps_by_one(const Dim& offset, const Dim& counter) {
    return counter.as_symbol() != nullptr && linear_coefficient(offset, name_of(counter)) == Dim(1);
  }

  static std::string grain_of(std::string_view axis, bool together, const Dim& length) {
    return fmt::format("Grain::{}{}", axis, together && modulo(length, kQuad) == 0 ? "_in_quads" : "");
  }

  Dim position(const Dim& size) { return size == 1 ? 0 : emitter_.kernel().new_position(size); }
  Shape positions(Shape sizes) {
    for (Dim& size : sizes) size = position(size);
    return sizes;
  }

  // A callback of the batch and two more positions. Each that has only one value is given back as 0.
  std::tuple<Scope*, Dim, Dim, Dim> open(const Dim& first, const char* first_name, const Dim& second,
                                         const char* second_name, const char* value) {
    Kernel& kernel = emitter_.kernel();
    Shape symbols = {kernel.new_position(product_.batches, "batch"), kernel.new_position(first, first_name),
                     kernel.new_position(second, second_name)};
    emitter_.floor = emitter_.open_callback(emitter_.root(), symbols, DType::f32, value, "");
    for (Dim& symbol : symbols) symbol = symbol.high() == 0 ? 0 : symbol;
    return {emitter_.floor, symbols[0], symbols[1], symbols[2]};
  }

  Statement close(Scope* scope, DType dtype, const Scalar& result) {
    emitter_.give(scope, dtype, result);
    emitter_.floor = emitter_.root();
    return std::move(scope->owner);
  }

  Emitter& emitter_;
  Elements elements_;
  Value root_;
  const Matrices& product_;
};

Kernel finish_with(Emitter& emitter, Statement call, const Node& kernel) {
  emitter.root()->owner.body.push_back(std::move(call));
  return emitter.finish(kernel.output().type());
}

}  // namespace

std::optional<Matrices> find_tiled_product(const Node& kernel) {
  std::optional<Matrices> product = find_matrices(kernel);
  return product && product->rows.high() > 4 && product->columns.high() >= 8 ? product : std::nullopt;
}

Kernel lower_to_gpu_tiles(const Node& kernel, const Matrices& product) {
  Emitter emitter;
  Callbacks callbacks(emitter, kernel, product);
  const DType dtype = product.node->inputs[0].dtype();
  const TileSize tile = choose_tile(product, dtype == DType::f32 ? 16 : 64);
  const Dim pieces = piece_count(product, tile), blocks = tile_count(product, tile) * pieces;
  const bool splits = pieces.high() > 1;
  Side left = callbacks.left(), right = callbacks.right();
  const char* kind = dtype == DType::f16    ? "HalfTile<"
                     : dtype == DType::bf16 ? "BrainHalfTile<"
                                            : "RegisterTile<Singles, ";
  Statement call = callbacks.routine(fmt::format("{}<{}{}, {}>, {}, {}>", splits ? "contract_in_pieces" : "contract",
                                                 kind, tile.rows, tile.columns, left.grain, right.grain),
                                     blocks);
  if (splits) call.operands.push_back({DType::i64, pieces});
  call.operands.insert(call.operands.end(), {left.buffer, right.buffer});
  if (splits) {
    const Dim most = blocks.is_constant() ? blocks : kMostPieces;
    call.operands.push_back({DType::f32, emitter.scratch({DType::f32, {most, tile.rows, tile.columns}})});
  }
  call.operands.push_back({dtype, Emitter::kOutput});
  call.body = {std::move(left.offset), std::move(right.offset), callbacks.finish()};
  return finish_with(emitter, std::move(call), kernel);
}

Kernel lower_attention(const Attention& attention) {
  Emitter emitter;
  Callbacks scoring(emitter, *attention.stages[0], attention.scoring),
      mixing(emitter, *attention.stages[2], attention.mixing);
  Side queries = scoring.left(), keys = scoring.right(), values = mixing.right();
  Statement score = scoring.finish([&](const Scalar& element, const Dim& position) {
    Elements softmax(emitter, attention.stages[1]->regions[0]);
    softmax.supply(attention.link, element);
    return softmax.at(attention.scores, unflatten(position, attention.scores.shape()));
  });
  TileSize tile{32, attention.mixing.columns.high() <= 64 ? 64 : 128};
  if (attention.mixing.rows.high() <= 16 || typical(tile_count(attention.mixing, tile)) < kMultiprocessors)
    tile.rows = 16;
  Statement call = mixing.routine(fmt::format("attend<{}, {}, Softmax::{}, {}, {}, {}>", tile.rows, tile.columns,
                                              attention.kind, queries.grain, keys.grain, values.grain),
                                  tile_count(attention.mixing, tile));
  call.operands.insert(call.operands.end(), {{DType::i64, attention.scoring.depth()},
                                             queries.buffer,
                                             keys.buffer,
                                             values.buffer,
                                             {DType::f32, Emitter::kOutput}});
  call.body = {std::move(queries.offset), std::move(keys.offset), std::move(score), std::move(values.offset),
               mixing.finish()};
  return finish_with(emitter, std::move(call), *attention.stages[2]);
}

}  // namespace ingot::codegen
