// ONNX Runtime's mixtures of experts. Each expert is a few products of its own, on the rows that choose it.
#include <cmath>
#include <limits>

#include "compiler/ops/block_weights.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "frontend/onnx/heads.h"

namespace ingot::onnx {
namespace {

constexpr std::int64_t kMostExperts = 4096;
constexpr std::int64_t kRoundsToBytes = 4;  // As an accuracy_level.

// Rows times one expert's weights, plus its bias. It is null for a layer that the model lacks.
using ExpertLayer = std::function<Value(Value rows, std::int64_t expert)>;

// That of a constant is a constant, which shares its memory.
Value share_of(Builder& builder, Value all, std::int64_t expert) {
  if (all.constant() == nullptr) return ops::squeeze(builder, ops::narrow(builder, all, 0, expert, 1), {0});
  const auto whole = std::make_shared<Array>(*all.constant());
  const std::byte* first = whole->data() + whole->byte_count() / whole->shape()[0] * expert;
  return builder.constant(
      Array::view(all.dtype(), Ints(whole->shape().begin() + 1, whole->shape().end()), first, whole));
}

std::int64_t expert_count(Call& call) {
  expect_rank(call.input(2), 3, "weights");
  const Dim& count = call.input(2).shape()[0];
  if (!count.is_constant())
    call.importer.blame(Shape{count}, Error("the number of experts must be known when compiling"));
  if (count.value() > kMostExperts) call.refuse(fmt::format("more than {} experts", kMostExperts));
  return count.value();
}

// An optional input with a part for each expert.
Value per_expert(Call& call, std::size_t index, int rank) {
  const Value all = call.optional_input(index);
  if (!all) return all;
  expect_rank(all, rank, "experts' weights, scales or biases");
  return ops::with_size(call.builder, all, 0, expert_count(call), "each input must have a part for each expert");
}

ExpertLayer with_expert_bias(Call& call, std::size_t index, const ExpertLayer& product) {
  const Value bias = per_expert(call, index, 2);
  if (!bias) return product;
  return [&builder = call.builder, bias, product](Value rows, std::int64_t expert) {
    const Value sums = product(rows, expert);
    return ops::add(builder, sums,
                    ops::align_to(builder, ops::widen(builder, share_of(builder, bias, expert)), sums.shape()));
  };
}

ExpertLayer float_layer(Call& call, int number) {
  const Value weights = per_expert(call, 2 + 2 * number, 3);
  if (!weights) return nullptr;
  return with_expert_bias(call, 3 + 2 * number, [&builder = call.builder, weights](Value rows, std::int64_t expert) {
    return ops::matmul(builder, rows,
                       ops::widen(builder, builder.transpose(share_of(builder, weights, expert), {1, 0})));
  });
}

ExpertLayer quantized_layer(Call& call, int number) {
  Builder& builder = call.builder;
  const std::int64_t bits =
      call.integer(fmt::format("fc{}_expert_weight_bits", number + 1), call.integer("expert_weight_bits", 4));
  const Value weights = per_expert(call, 2 + 3 * number, 3);
  if (!weights) return nullptr;
  if (bits != 2 && bits != 4 && bits != 8) call.refuse(fmt::format("weights of {} bits", bits));
  const int rank = call.input(3 + 3 * number).rank() == 3 ? 3 : 2;
  const Value scales = per_expert(call, 3 + 3 * number, rank), zero_points = per_expert(call, 11 + number, rank);
  for (const Value bytes : {weights, zero_points}) {
    if (bytes && bytes.dtype() != DType::u8) call.refuse(fmt::format("codes of {}", name_of(bytes.dtype())));
  }
  const Dim columns = weights.shape()[1], depth = weights.shape()[2] * (8 / bits);
  const std::int64_t written = call.integer("block_size", 0);
  const bool has_blocks = rank == 3 && written > 0;
  const Dim blocks = has_blocks ? floor_divide(depth, written) : 1;
  if (has_blocks) builder.require_equal(blocks * written, depth, "block_size must divide the rows of the weights");
  const bool rounds = call.integer("accuracy_level", 0) == kRoundsToBytes && has_blocks;
  return with_expert_bias(call, 4 + 3 * number, [=, &builder](Value rows, std::int64_t expert) {
    const Shape by_block = {columns, blocks};
    ops::BlockWeights own{builder.reshape(share_of(builder, weights, expert),
                                          {columns, blocks, floor_divide(weights.shape()[2], blocks)}),
                          builder.reshape(share_of(builder, scales, expert), by_block),
                          {},
                          bits};
    if (zero_points) {
      // Each line of them fills whole bytes.
      const Value lines = share_of(builder, zero_points, expert);
      const Dim& used = by_block[rank - 2];
      builder.require_equal(lines.shape().back(), ceil_divide(used, 8 / bits), "the zero points must fit the scales");
      own.zeros =
          builder.reshape(ops::narrow(builder, ops::unpack_codes(builder, lines, bits), rank - 2, 0, used), by_block);
    }
    return ops::block_matmul(builder, ops::with_size(builder, rows, 1, depth, "the weights must fit their input"), own,
                             rounds);
  });
}

// `second` is the result of a second first layer, or null.
Value expert_activation(Call& call, Value x, Value second) {
  Builder& builder = call.builder;
  const std::string name = call.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"});
  const std::int64_t fusion = call.integer("swiglu_fusion", 0);
  const double alpha = call.real("activation_alpha", 1), beta = call.real("activation_beta", 0);
  const double limit = call.real("swiglu_limit", std::numeric_limits<double>::infinity());
  if (name != "swiglu") {
    if (second) call.refuse(fmt::format("both {} and a third layer", name));
    if (name == "identity") return x;
    return name == "relu"   ? builder.map(Fn::relu, {x})
           : name == "silu" ? ops::silu(builder, x)
                            : ops::gelu(builder, x, true);
  }
  if (fusion < 0 || fusion > 2 || (fusion == 0) != bool(second))
    call.refuse(fmt::format("swiglu_fusion={} and {} third layer", fusion, second ? "a" : "no"));
  if (fusion != 0) {
    const Dim half = floor_divide(x.shape()[1], 2);
    builder.require_equal(x.shape()[1], 2 * half, "swiglu needs an even number of columns");
    const std::int64_t step = fusion == 1 ? 2 : 1;
    second = ops::narrow(builder, x, 1, fusion == 1 ? 1 : half, half, step);
    x = ops::narrow(builder, x, 1, 0, half, step);
  }
  if (!std::isinf(limit)) {
    x = ops::minimum(builder, x, limit);
    second = ops::maximum(builder, ops::minimum(builder, second, limit), -limit);
  }
  const Value gate = ops::multiply(builder, x, builder.map(Fn::sigmoid, {ops::multiply(builder, x, alpha)}));
  return ops::multiply(builder, gate, ops::add(builder, second, beta));
}

// Both are [rows, k].
struct Routes {
  Value experts, shares;
};

Routes route(Call& call, const Shape& shape, bool is_quantized) {
  Builder& builder = call.builder;
  const auto per_row = [&](Value x) {
    return ops::widen(builder, ops::with_shape(builder, x, shape, "the router must score each expert for each row"));
  };
  const Value logits = per_row(call.input(1));
  const std::int64_t count = call.integer("k", 1);
  if (count < 1 || count > shape[1].value()) fail("cannot choose {} of {} experts", count, shape[1].value());
  // Of equal scores, ONNX Runtime takes the last.
  const Values best = ops::top_k(builder, ops::flip(builder, logits, {1}), count, 1, true);
  const Value experts = ops::subtract(builder, builder.size(shape[1] - 1), best[1]);
  const bool normalizes = call.flag("normalize_routing_weights");
  if (const Value given = is_quantized ? call.optional_input(14) : Value()) {
    const Value shares = ops::take_along_axis(builder, per_row(given), experts, 1);
    if (!normalizes) return {experts, shares};
    const Value total = ops::sum(builder, shares, {1});
    return {experts, ops::where(builder, ops::equal(builder, total, 0), 0, ops::divide(builder, shares, total))};
  }
  // Its QMoE normalises these whatever the attribute says.
  if (normalizes || is_quantized) return {experts, ops::softmax(builder, best[0], {1})};
  return {experts, ops::take_along_axis(builder, ops::softmax(builder, logits, {1}), experts, 1)};
}

Results mixture_of_experts(Call& call, bool is_quantized) {
  Builder& builder = call.builder;
  call.require_default("use_sparse_mixer");
  call.require_default("swiglu_limit_after_activation");
  if (is_quantized) {
    call.choice("quant_type", {"int"});
    if (call.integer("weights_prepacked", -1) != 0) call.require_default("weights_prepacked", -1);
  }
  const Value input = call.input(0);
  if (input.rank() != 2) expect_rank(input, 3, "input");
  const Shape shape = {element_count(Shape(input.shape().begin(), input.shape().end() - 1)), input.shape().back()};
  const Value x = ops::widen(builder, builder.reshape(input, shape));
  const std::int64_t count = expert_count(call);
  const Routes routes = route(call, {shape[0], count}, is_quantized);
  call.input(is_quantized ? 5 : 4);
  const auto layers = mapped(std::array{0, 1, 2},
                             [&](int number) { return (is_quantized ? quantized_layer : float_layer)(call, number); });

  // [experts, rows]
  const Value hits = ops::equal(builder, ops::positions(builder, count, 0, 3), routes.experts);
  const Value chosen = ops::reduce(builder, Fn::logical_or, hits, {2}, false);
  const Value shares = ops::sum(builder, ops::where(builder, hits, routes.shares, 0), {2}, false);
  Value result = ops::zeros(builder, shape, x.dtype());
  for (std::int64_t expert = 0; expert < count; ++expert) {
    const Value places = ops::nonzero(builder, share_of(builder, chosen, expert), call.name())[0];
    const Value rows = ops::take(builder, x, places, 0), first = layers[0](rows, expert);
    const Value inner = expert_activation(call, first, layers[2] ? layers[2](rows, expert) : Value());
    const Value own =
        ops::with_size(builder, layers[1](inner, expert), 1, shape[1], "an expert must keep its input's width");
    const Value share =
        ops::expand_dims(builder, ops::take(builder, share_of(builder, shares, expert), places, 0), {1});
    result = ops::scatter(builder, result, ops::multiply(builder, own, share), {places}, 0, Fn::add);
  }
  return builder.reshape(builder.cast(result, input.dtype()), input.shape());
}

}  // namespace

void add_expert_operators(OperatorTable& table) {
  table["com.microsoft.MoE"] = [](Call& call) { return mixture_of_experts(call, false); };
  table["com.microsoft.QMoE"] = [](Call& call) { return mixture_of_experts(call, true); };
}

}  // namespace ingot::onnx
