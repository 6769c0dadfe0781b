#include "codegen/cuda/tiled.h"

#include "codegen/cuda/nests.h"
#include "codegen/cuda/schedule.h"
#include "codegen/kernel/elements.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// A shorter piece saves less time than adding it to the others takes.
constexpr std::int64_t kShallowestPiece = 96;
constexpr std::int64_t kMostPiecesOfTile = 16;

struct TileSize {
  std::int64_t rows, columns;
};

Dim tile_count(const Matrices& product, TileSize tile) {
  return product.batches * ceil_divide(product.rows, tile.rows) * ceil_divide(product.columns, tile.columns);
}

Dim piece_count(const Matrices& product, TileSize tile) {
  const Dim most = min(floor_divide(product.depth(), kShallowestPiece), kMostPiecesOfTile);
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
  bool is_linear = false;  // Its offset is plain arithmetic, and rises by one along the depth.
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
    const Value x = product_.left;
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
      offset = emitter_.call(Fn::where, DType::i64, {inside, offset, emitter_.index(-1)});
    }
    const bool is_linear = offset.operand.index() != nullptr && steps_by_one(*offset.operand.index(), k);
    return {{x.dtype(), source.buffer}, grain, close(scope, DType::i64, offset), is_linear};
  }

  Side right() {
    const Value w = product_.right;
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
    elements_.supply(product_.node->output(), {{sum_dtype(), "sum"}, scope});
    // Fusion leaves only maps and reshapes after a contraction, so the root has its elements in the same order.
    const Dim at = product_.result_position(batch, row, column);
    const Scalar result = elements_.at(root_, unflatten(at, root_.shape()));
    return close(scope, root_.dtype(), then ? then(result, at) : result);
  }

  Argument sizes() const {
    return Argument::group("product", {{"batches", product_.batches},
                                       {"rows", product_.rows},
                                       {"columns", product_.columns},
                                       {"depth", product_.depth()},
                                       {"batch_stride", product_.result_position(1, 0, 0)},
                                       {"row_stride", product_.result_position(0, 1, 0)}});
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

  DType sum_dtype() const { return computed_dtype(product_.node->output().dtype()); }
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
    emitter_.floor = emitter_.open_callback(emitter_.root(), symbols, sum_dtype(), value, "");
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

Kernel finish_with(Emitter& emitter, Launch launch, const Node& kernel) {
  emitter.root()->add(std::move(launch));
  return emitter.finish(kernel.output().type());
}

}  // namespace

std::optional<Matrices> find_tiled_product(const Node& kernel) {
  std::optional<Matrices> product = find_matrices(kernel);
  return product && product->rows.high() > 4 && product->columns.high() >= 8 ? product : std::nullopt;
}

Kernel lower_to_gpu_tiles(const Node& kernel, const Matrices& product, const Target& target) {
  Emitter emitter;
  Callbacks callbacks(emitter, kernel, product);
  const Tile kind = tiles_for(target, product.left.dtype(), product.right.dtype()).at(0);
  const TileSize tile = choose_tile(product, kind.rows);
  const Dim pieces = piece_count(product, tile), blocks = tile_count(product, tile) * pieces;
  const bool splits = pieces.high() > 1;
  Side left = callbacks.left(), right = callbacks.right();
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
  const Dim most = blocks.is_constant() ? blocks : kMostPieces;
  if (splits) call.arguments.emplace_back("partial", emitter.scratch({kind.sums, {most, tile.rows, tile.columns}}));
  call.arguments.emplace_back("out", Emitter::kOutput);
  // Elements fetched singly, a transposed left operand and a convolution's windows each take the largest tile past 128
  // registers, and spilling would cost what a second block gains.
  const bool is_lean = kind.right == DType::f32 && !splits && tile.rows == 128 && tile.columns == 128 &&
                       left.is_linear && left.grain == "Grain::depth_in_quads" && right.grain.ends_with("_in_quads");
  call.callbacks = {std::move(left.offset), std::move(right.offset), callbacks.finish()};
  return finish_with(emitter, {.blocks = blocks, .body = {std::move(call)}, .is_lean = is_lean}, kernel);
}

bool suits_gpu(const Attention& attention) {
  constexpr std::int64_t kWidestValues = 256;  // Each 128 columns of the values need all the scores again.
  return find_tiled_product(*attention.stages[0]) && find_tiled_product(*attention.stages[2]) &&
         attention.mixing.columns.high() <= kWidestValues;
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
  Invoke call{
      "cuda/attention",
      "attend",
      {{"Rows", tile.rows},
       {"Columns", tile.columns},
       {"Kind", fmt::format("Softmax::{}", attention.kind)},
       {"QueryGrain", queries.grain},
       {"KeyGrain", keys.grain},
       {"ValueGrain", values.grain}},
      {mixing.sizes(),
       {"features", attention.scoring.depth()},
       {"queries", queries.buffer},
       {"keys", keys.buffer},
       {"values", values.buffer},
       {"out", Emitter::kOutput}},
      {std::move(queries.offset), std::move(keys.offset), std::move(score), std::move(values.offset), mixing.finish()}};
  return finish_with(emitter, {tile_count(attention.mixing, tile), {std::move(call)}}, *attention.stages[2]);
}

}  // namespace ingot::codegen
