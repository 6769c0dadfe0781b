#include "compiler/transforms/quantize_blocks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/block_weights.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

constexpr std::int64_t kBlock = 32;
using Reals = std::array<float, kBlock>;

float nearest_code(float x) {
  constexpr float kRounder = 0x1.8p23F;
  return std::clamp(x, -8.0F, 7.0F) + kRounder - kRounder;
}

// Plain rounding puts the largest weight on the code -8. This also tries steps on either side of that, fits the scale
// to each set of codes by least squares, and keeps the one with the least error.
double best_scale(const Reals& weights) {
  const float largest = std::ranges::max(weights, {}, [](float each) { return std::abs(each); });
  if (std::abs(largest) < 1e-30F) return 0;
  Reals unit;
  std::ranges::transform(weights, unit.begin(), [&](float each) { return each / largest; });
  float best = 0, explained = 0;
  for (int step = -6; step <= 6; ++step) {
    float products = 0, squares = 0;
    for (const float each : unit) {
      const float code = nearest_code(each * (static_cast<float>(step) * 0.2F - 8));
      products += each * code;
      squares += code * code;
    }
    if (products * products <= explained * squares) continue;
    best = products / squares;
    explained = best * products;
  }
  return static_cast<double>(best) * largest;
}

// A layer's weights, with a row for each output.
class Rows {
 public:
  Rows(const Array& matrix, bool is_turned) : matrix_(matrix), is_turned_(is_turned) {}

  std::int64_t count() const { return matrix_.shape().end()[is_turned_ ? -1 : -2]; }
  std::int64_t length() const { return matrix_.size() / count(); }
  float at(std::int64_t row, std::int64_t k) const {
    float weight = 0;
    const std::int64_t index = is_turned_ ? k * count() + row : row * length() + k;
    if (k < length()) std::memcpy(&weight, matrix_.data() + index * sizeof weight, sizeof weight);
    return weight;
  }

  friend bool operator==(const Rows& a, const Rows& b) {
    if (a.count() != b.count() || a.length() != b.length()) return false;
    for (std::int64_t i = 0; i < a.matrix_.size(); ++i) {
      if (a.at(i / a.length(), i % a.length()) != b.at(i / a.length(), i % a.length())) return false;
    }
    return true;
  }

 private:
  Array matrix_;
  bool is_turned_;
};

struct Packed {
  explicit Packed(const Rows& rows)
      : source(rows),
        codes(DType::u8, {rows.count(), ceil_divide(rows.length(), kBlock).value(), kBlock / 2}),
        scales(DType::bf16, {rows.count(), codes.shape()[1]}) {
    for (std::int64_t block = 0; block < scales.shape()[1]; ++block) {
      for (std::int64_t row = 0; row < rows.count(); ++row) {
        Reals reals;
        for (std::int64_t k = 0; k < kBlock; ++k) reals[k] = rows.at(row, block * kBlock + k);
        const std::int64_t place = row * scales.shape()[1] + block;
        scales.set_real(place, best_scale(reals));
        const auto scale = static_cast<float>(scales.real(place));
        std::byte* const bytes = codes.mutable_data() + place * kBlock / 2;
        for (std::int64_t k = 0; k < kBlock; ++k) {
          const int code = scale == 0 ? 0 : static_cast<int>(nearest_code(reals[k] / scale));
          bytes[k / 2] |= static_cast<std::byte>((code + 8) << k % 2 * 4);
        }
      }
    }
  }

  ops::BlockWeights in(Builder& builder) const {
    const Value bytes = builder.constant(codes);
    return {bytes, builder.constant(scales), {}, 4};
  }

  Rows source;
  Array codes, scales;
};

}  // namespace

Graph quantize_in_blocks(const Graph& graph, std::vector<Layer> layers) {
  std::erase_if(layers, [](const Layer& layer) {
    const Ints& shape = layer.array().shape();
    return layer.node->op != Op::dot || shape.end()[-1] * shape.end()[-2] != layer.array().size() ||
           shape[layer.depth_axes()[0]] < kBlock;
  });
  const NodeMap<std::size_t> numbers = numbers_of(layers);
  const auto packed = mapped(layers, [](const Layer& layer) { return Packed({layer.array(), layer.weights == 1}); });
  const auto replace = [&](Rewriter& rewriter, const Node& node, Values inputs) -> std::optional<Values> {
    Builder& builder = rewriter.builder();
    if (numbers.contains(&node)) {
      const ops::BlockWeights weights = packed[numbers.at(&node)].in(builder);
      if (layers[numbers.at(&node)].weights == 1) return Values{ops::block_matmul(builder, inputs[0], weights, true)};
      const Value rows = builder.transpose(inputs[1], {1, 0});
      return Values{builder.transpose(ops::block_matmul(builder, rows, weights, true), {1, 0})};
    }
    const Array* table = node.op == Op::gather ? inputs[0].constant() : nullptr;
    if (table == nullptr || table->rank() != 2 || table->dtype() != DType::f32 || table->size() == 0)
      return std::nullopt;
    const auto tied = std::ranges::find(packed, Rows(*table, false), &Packed::source);
    if (tied == packed.end()) return std::nullopt;
    inputs[0] = ops::dequantize_blocks(builder, tied->in(builder), table->shape()[1]);
    return rewriter.copy(node, inputs);
  };
  return prune(rewrite(graph, replace), {});
}

}  // namespace ingot
