#include "codegen/cpu/fused_attention.h"

#include <algorithm>

#include "codegen/cpu/epilogue.h"
#include "codegen/cpu/spacing.h"
#include "runtime/kernels/attention_sizes.h"

namespace ingot::codegen {
namespace {

constexpr std::int64_t kMostFeatures = 512;

// The keys or the values, as lines in memory.
struct Lines {
  Value buffer;
  Dim start;
  Spacing spacing;
};

bool is_all_f32(const Attention& attention) {
  return attention.stages.size() == 3 && attention.link.dtype() == DType::f32 &&
         attention.scoring.node->output().dtype() == DType::f32 &&
         attention.mixing.node->output().dtype() == DType::f32;
}

class AttentionWriter {
 public:
  explicit AttentionWriter(const Attention& attention)
      : attention_(attention),
        scoring_(attention.scoring),
        mixing_(attention.mixing),
        first_(emitter_, attention.stages[0]->regions[0]),
        last_(emitter_, attention.stages[2]->regions[0]),
        batch_(emitter_.kernel().new_position(mixing_.batches, "batch")),
        keys_(find_lines(first_, scoring_, true)),
        values_(find_lines(last_, mixing_, false)) {}

  bool suits() const { return keys_ && values_; }

  Kernel write(const Target& target) {
    const std::int64_t features = scoring_.depth().value(), columns = mixing_.columns.value();
    const Dim& count = mixing_.depth();
    const Dim few = mixing_.rows.low() > kFewQueries ? 0 : min(mixing_.rows, kFewQueries);
    const Dim own = mixing_.rows.high() > kFewQueries ? attention_floats(features, columns) : 0;
    const Dim parts = mixing_.batches * few * ceil_divide(count, kKeysInPart) * (columns + 2);
    const auto type_of = [](const Lines& lines) { return fmt::format("Types::{}", name_of(lines.buffer.dtype())); };
    const std::string queries = query_buffer();
    Invoke call{"kernels/attention",
                "attend",
                {{"Kind", fmt::format("Softmax::{}", attention_.kind)},
                 {"Key", type_of(*keys_)},
                 {"Value", type_of(*values_)},
                 {"Features", features},
                 {"Columns", columns},
                 {"LeastRows", std::min<std::int64_t>(mixing_.rows.low(), kManyRows)},
                 {"MostRows", std::min<std::int64_t>(mixing_.rows.high(), kManyRows)},
                 Argument::flag("Masked", has_plain_mask(attention_)),
                 Argument::flag("Turns", keys_->spacing.turns() || values_->spacing.turns())},
                {Argument::group("operands", {{"batches", mixing_.batches},
                                              {"rows", mixing_.rows},
                                              {"count", count},
                                              {"queries", queries},
                                              {"keys", emitter_.input(keys_->buffer)},
                                              keys_->spacing.argument("key_spacing"),
                                              {"values", emitter_.input(values_->buffer)},
                                              values_->spacing.argument("value_spacing"),
                                              {"scratch", emitter_.scratch({DType::f32, {max(own, parts)}})},
                                              {"spare", own == 0 ? "nullptr" : emitter_.spare({DType::f32, {own}})}})}};
    call.callbacks.push_back(locate());
    call.callbacks.push_back(score());
    const Value root = attention_.stages[2]->regions[0].results[0];
    call.callbacks.push_back(write_epilogue(emitter_, last_, emitter_.root(), mixing_, root));
    call.tiles = tiles_for(target, DType::f32, DType::f32);
    emitter_.root()->add(std::move(call));
    return emitter_.finish(root.type());
  }

 private:
  std::optional<Lines> find_lines(const Elements& elements, const Matrices& product, bool are_keys) {
    const Dim features = are_keys ? product.depth() : product.columns;
    if (!features.is_constant() || features.value() > kMostFeatures) return std::nullopt;
    Kernel& kernel = emitter_.kernel();
    const Dim key = kernel.new_position(max(mixing_.depth(), 2)), feature = kernel.new_position(features);
    const Shape index = product.right_index(or_zero(batch_), are_keys ? feature : key, are_keys ? key : feature);
    const std::optional<Elements::Place> place = elements.place_of(product.node->inputs[1], index, true);
    if (!place || place->buffer.constant() != nullptr) return std::nullopt;
    const std::optional<Spacing> spacing = find_spacing(place->offset, key, mixing_.depth());
    if (!spacing || linear_coefficient(place->offset, name_of(feature)) != Dim(1)) return std::nullopt;
    return Lines{place->buffer, substitute(place->offset - feature, name_of(key), 0), *spacing};
  }

  std::string query_buffer() {
    const Value x = scoring_.node->inputs[0];
    Shape index;
    for (const Dim& size : x.shape()) index.push_back(size == 1 ? 0 : emitter_.kernel().new_position(size));
    const std::optional<Elements::Place> place = first_.place_of(x, index);
    queries_in_place_ =
        place && (index.back() == 0 || linear_coefficient(place->offset, name_of(index.back())) == Dim(1));
    return queries_in_place_ ? emitter_.input(place->buffer) : first_.copy_to_scratch(x, DType::f32);
  }

  Statement locate() {
    const Dim row = emitter_.kernel().new_position(mixing_.rows, "row");
    Scope* callback = emitter_.open_callback(emitter_.root(), {batch_, row}, DType::i64, "", "offsets");
    Matrices::Bounds none;
    const Value x = scoring_.node->inputs[0];
    const Shape index = scoring_.left_index(or_zero(batch_), unflatten(or_zero(row), scoring_.row_shape), {}, none);
    const Shape offsets = {queries_in_place_ ? first_.place_of(x, index)->offset : flatten(index, x.shape()),
                           keys_->start, values_->start};
    for (int i = 0; i < std::ssize(offsets); ++i)
      emitter_.store(callback, "offsets", DType::i64, i, emitter_.index(offsets[i]));
    return std::move(callback->owner);
  }

  Statement score() {
    Kernel& kernel = emitter_.kernel();
    const Dim& count = mixing_.depth();
    const Dim batch = kernel.new_position(mixing_.batches, "batch"), row = kernel.new_position(mixing_.rows, "row");
    const Dim first = kernel.new_position(count, "first"), last = kernel.new_position(count + 1, "last");
    Scope* callback = emitter_.floor =
        emitter_.open_callback(emitter_.root(), {batch, row, first, last}, DType::f32, "products", "scores");
    // A row's own index is worked out once, since it may take divisions by open sizes.
    const Shape outer(attention_.scores.shape().begin(), attention_.scores.shape().end() - 1);
    Shape index = unflatten(or_zero(batch) * mixing_.rows + or_zero(row), outer);
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      if (has_local(index[axis]) && index[axis].as_symbol() == nullptr)
        index[axis] = emitter_.define(index[axis], outer[axis]);
    }
    const Loop key = emitter_.open_loop(callback, first, last, count);
    index.push_back(key.position);
    const Value link = attention_.stages[0]->regions[0].results[0];
    first_.supply(scoring_.node->output(), emitter_.load("products", DType::f32, key.position - first));
    Elements softmax(emitter_, attention_.stages[1]->regions[0]);
    softmax.supply(attention_.link, first_.at(link, reshaped_index(index, attention_.scores.shape(), link.shape())));
    emitter_.store(key.scope, "scores", DType::f32, key.position - first, softmax.at(attention_.scores, index));
    emitter_.close(key.scope, callback);
    emitter_.floor = emitter_.root();
    return std::move(callback->owner);
  }

  const Attention& attention_;
  const Matrices &scoring_, &mixing_;
  Emitter emitter_;
  Elements first_, last_;  // Those of the two products' kernels.
  Dim batch_;
  std::optional<Lines> keys_, values_;
  bool queries_in_place_ = false;
};

}  // namespace

bool suits_cpu(const Attention& attention) { return is_all_f32(attention) && AttentionWriter(attention).suits(); }

Kernel lower_attention(const Attention& attention, const Target& target) {
  return AttentionWriter(attention).write(target);
}

}  // namespace ingot::codegen
