// A quantised model is mostly written in reals, each operator between a dequantisation and a quantisation. This pass
// makes it the same integer graph whichever way it was written. Products and convolutions take u8 and i8. What lies
// between two of them is elementwise work on whole numbers, with its scales multiplied out, which fuses into an
// epilogue.
#include <algorithm>
#include <cmath>

#include "compiler/analysis/queries.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer_products.h"
#include "compiler/passes/dequantized.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// How far a scale is followed back into what it divides.
constexpr int kDeepestScaling = 6;

bool is_byte(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }
bool is_ordinary(double scale) { return scale > 1e-30 && scale < 1e30; }

// Whether the scale and the zero point are the same all along these axes.
bool is_even_along(const Dequantized& x, const Ints& axes) {
  return std::ranges::all_of(Values{x.zero, x.scale}, [&](Value each) {
    return !each || each.rank() == 0 || element_count(permute(each.shape(), axes)) == 1;
  });
}

class IntegerRules {
 public:
  std::optional<Values> operator()(Rewriter& rewriter, const Node& node, const Values& inputs) {
    if (node.outputs.size() != 1) return std::nullopt;
    builder_ = &rewriter.builder();
    const Value result = replace(node, inputs);
    return result && result.type() == node.output().type() ? std::optional(Values{result}) : std::nullopt;
  }

 private:
  // The u8 value that stands for round(x / scale) + zero.
  struct Grid {
    Value scale;  // One number, or null if the division has been done.
    Value zero;
  };

  Value replace(const Node& node, const Values& inputs) {
    const DType dtype = node.output().dtype();
    if (trait_of(node) == Trait::contraction) return dtype == DType::f32 ? contract(node, inputs) : Value();
    if (node.op == Op::reduce || node.op == Op::window)
      return node.function() == Fn::add ? sum(node, inputs[0]) : Value();
    if (node.op != Op::map) return {};
    switch (node.function()) {
      case Fn::cast:
        return is_byte(dtype) ? quantize(inputs[0], dtype) : dtype == DType::f32 ? widen(inputs[0]) : Value();
      case Fn::subtract:
        return merge_zeros(inputs[0], inputs[1]);
      case Fn::add:
        return add_bias(inputs[0], inputs[1]);
      case Fn::bitwise_xor: {
        const Node* bits = inputs[0].map_if(Fn::bitcast);
        return bits != nullptr && fixed_number(inputs[1]) == 128 ? find_unsigned(*builder_, bits->inputs[0]) : Value();
      }
      default:
        return {};
    }
  }

  Value real(double number) const { return builder_->scalar(DType::f32, number); }
  Value times(Value a, Value b) const { return a && b ? ops::multiply(*builder_, a, b) : a ? a : b; }

  Value contract(const Node& node, const Values& inputs) {
    const std::optional<Dequantized> x = find_dequantized(*builder_, inputs[0]);
    const std::optional<Dequantized> w = x && x->is_bytes() ? find_dequantized(*builder_, inputs[1]) : std::nullopt;
    if (!x || !w || !w->is_bytes()) return {};
    const bool is_dot = node.op == Op::dot;
    const Ints down = is_dot ? Ints{w->values.rank() - 2} : identity_permutation(w->values.rank() - 1);
    const std::int64_t depth = element_count(permute(w->values.shape(), down)).high();
    // Sums of reals do not wrap, so those of integers must not either.
    if (depth > ops::kDeepestExactSum || !is_even_along(*w, down)) return {};
    Ints across = identity_permutation(x->values.rank());
    across.erase(across.begin(), is_dot ? across.end() - 1 : across.begin() + 1);
    if (!is_even_along(*x, across) || (!is_dot && x->zero && element_count(x->zero.shape()) != 1)) return {};
    if (!is_dot && x->zero && !is_fixed(x->zero) && element_count(node.as<op::Conv>().input_dilations) != 1) return {};

    const auto offset = [&](const Dequantized& each) {
      return ops::Offset{each.values, each.zero ? builder_->cast(each.zero, each.values.dtype()) : Value()};
    };
    const Value scale = times(x->scale, w->scale);
    const ops::Offset left = offset(*x), right = offset(*w);
    const Value sums = is_dot ? ops::integer_matmul(*builder_, left, right)
                              : ops::integer_conv(*builder_, node.as<op::Conv>(), left, right);
    const Value result = times(builder_->cast(sums, DType::f32), scale);
    if (scale) products_.emplace(result, ScaledSums{sums, scale, depth * ops::kLargestTerm});
    return result;
  }

  // A quantised bias is a whole number of the sums' units.
  Value add_bias(Value product, Value bias) {
    const auto found = products_.find(product);
    if (found == products_.end() || !is_fixed(bias)) return {};
    const auto [sums, scale, largest] = found->second;
    const std::optional<Array> units = fixed_array(ops::divide(*builder_, bias, scale));
    if (!units) return {};
    Array whole(DType::i32, units->shape());
    for (std::int64_t i = 0; i < whole.size(); ++i) {
      const double each = units->real(i), nearest = std::nearbyint(each);
      const bool fits = std::abs(each) < static_cast<double>(ops::kLargestSum - largest);
      if (!fits || std::abs(each - nearest) > std::abs(each) * 0x1p-21) return {};
      whole.set_real(i, nearest);
    }
    Value rest = sums, term = builder_->constant(whole);
    if (const Node* last = sums.map_if(Fn::add); last != nullptr && is_fixed(last->inputs[1])) {
      rest = last->inputs[0];
      term = ops::add(*builder_, last->inputs[1], term);
    }
    return times(builder_->cast(ops::add(*builder_, rest, term), DType::f32), scale);
  }

  // Whole numbers have the same sum in any order, so a pool gives the same bits everywhere.
  Value sum(const Node& node, Value terms) {
    const std::optional<Dequantized> x = find_dequantized(*builder_, terms);
    if (!x || !x->is_bytes() || !x->scale || element_count(x->scale.shape()) != 1) return {};
    return times(builder_->add(node.op, {x->centred(*builder_)}, node.attributes), x->scale);
  }

  // These two read an i8 tensor from the u8 one that takes its place in memory.
  Value widen(Value x) {
    const Value stored = find_unsigned(*builder_, x);
    if (!stored) return {};
    const Value reals = builder_->cast(stored, DType::f32), result = builder_->map(Fn::subtract, {reals, real(128)});
    widened_.emplace(result, reals);
    return result;
  }

  Value merge_zeros(Value x, Value zero) {
    const auto found = widened_.find(x);
    if (found == widened_.end() || !holds_integers(zero, DType::i8)) return {};
    return builder_->map(Fn::subtract, {found->second, unsigned_zero(zero)});
  }

  Value unsigned_zero(Value zero) const {
    return builder_->cast(ops::flip_sign(*builder_, builder_->cast(zero, DType::i8)), DType::f32);
  }

  Value quantize(Value x, DType dtype) {
    if (x.dtype() != DType::f32 || is_fixed(x)) return {};
    const Node* shift = x.map_if(Fn::add);
    const Node* round = (shift != nullptr ? shift->inputs[0] : x).map_if(Fn::round);
    if (round == nullptr || round->output().shape() != x.shape()) return {};
    Grid grid{{}, shift != nullptr ? shift->inputs[1] : real(0)};
    if (!holds_integers(grid.zero, dtype)) return {};
    x = round->inputs[0];
    if (const Node* division = x.map_if(Fn::divide); division != nullptr && element_count(grid.zero.shape()) == 1 &&
                                                     is_ordinary(fixed_number(division->inputs[1]).value_or(0))) {
      grid = {builder_->reshape(division->inputs[1], {}), builder_->reshape(grid.zero, {})};
      x = division->inputs[0];
    }
    if (dtype == DType::u8) return onto(grid, x, 0);
    grid.zero = unsigned_zero(grid.zero);
    return ops::flip_sign(*builder_, onto(grid, x, 128));
  }

  // A NaN becomes `nan`.
  Value onto(const Grid& grid, Value x, double nan) {
    if (const Value bytes = grid.scale ? bytes_on(grid, x, nan) : Value()) return bytes;
    const Value scaled = divided(x, grid.scale ? grid.scale : real(1), kDeepestScaling);
    if (grid.scale) x = scaled ? scaled : builder_->map(Fn::divide, {x, grid.scale});
    Value whole = builder_->map(Fn::round, {x});
    if (fixed_number(grid.zero) != 0) whole = builder_->map(Fn::add, {whole, grid.zero});
    if (!scaled && nan != 0) whole = builder_->map(Fn::where, {builder_->map(Fn::isnan, {x}), real(nan), whole});
    return builder_->cast(whole, DType::u8);
  }

  // Quantises what only moves or picks elements by working on bytes. Null for anything else.
  Value bytes_on(const Grid& grid, Value x, double nan) {
    if (const std::optional<Dequantized> source = find_dequantized(*builder_, x)) {
      const std::optional<double> zero = source->zero ? fixed_number(source->zero) : 0;
      const bool is_same = source->values.dtype() == DType::u8 && zero && zero == fixed_number(grid.zero) &&
                           source->scale && fixed_number(source->scale) == fixed_number(grid.scale);
      return is_same ? source->values : Value();
    }
    const Node* node = x.node();
    if (node == nullptr) return {};
    const auto is_source = [&](Value part) { return find_dequantized(*builder_, part).has_value(); };
    if (node->op == Op::concat && std::ranges::all_of(node->inputs, is_source))
      return builder_->add(Op::concat, mapped(node->inputs, [&](Value part) { return onto(grid, part, nan); }),
                           node->attributes);
    const bool picks = node->op == Op::window && node->function() == Fn::maximum;
    if (!picks && (node->op != Op::transpose || node->inputs[0].node_if(Op::window) == nullptr)) return {};
    const Value bytes = bytes_on(grid, node->inputs[0], nan);
    return bytes ? builder_->add(node->op, {bytes}, node->attributes) : bytes;
  }

  // x / scale with only constants divided, which is then finite. Null unless x is made of integers and such constants.
  Value divided(Value x, Value scale, int depth) {
    const auto quotient = [&](Value fixed) {
      const std::optional<Array> known = fixed_array(builder_->map(Fn::divide, {fixed, scale}));
      const bool is_small =
          known && std::ranges::all_of(known->reals(), [](double each) { return std::abs(each) < 1e18; });
      return is_small ? builder_->constant(*known) : Value();
    };
    const Node* node = x.node();
    if (node == nullptr || depth == 0) return {};
    if (is_fixed(x)) return quotient(x);
    if (x.map_if(Fn::multiply) != nullptr) {
      const std::optional<Dequantized> a = find_dequantized(*builder_, node->inputs[0]);
      const std::optional<Dequantized> b = find_dequantized(*builder_, node->inputs[1]);
      if (a && b && a->is_bytes() && b->is_bytes() && a->scale && b->scale) {
        const Value factor = quotient(times(a->scale, b->scale)), left = a->centred(*builder_);
        return factor ? times(times(left, b->centred(*builder_)), factor) : factor;
      }
    }
    if (const std::optional<Dequantized> source = find_dequantized(*builder_, x)) {
      const Value factor = quotient(source->scale ? source->scale : real(1));
      return factor ? times(source->centred(*builder_), factor) : factor;
    }
    constexpr Fn kHomogeneous[] = {Fn::add, Fn::subtract, Fn::maximum, Fn::minimum, Fn::relu};
    if (node->op == Op::map ? std::ranges::count(kHomogeneous, node->function()) == 0 : trait_of(*node) != Trait::view)
      return {};
    const Values inputs = mapped(node->inputs, [&](Value input) { return divided(input, scale, depth - 1); });
    return std::ranges::count(inputs, Value()) == 0 ? builder_->add(node->op, inputs, node->attributes) : Value();
  }

  struct ScaledSums {
    Value sums, scale;
    std::int64_t largest;
  };

  Builder* builder_ = nullptr;
  std::unordered_map<Value, ScaledSums> products_;
  std::unordered_map<Value, Value> widened_;  // From an i8 tensor as reals, to the u8 one as reals.
};

}  // namespace

Graph compute_in_integers(Graph graph, const PassOptions& options) {
  const auto reads_bytes = [](const Node& node) { return !node.inputs.empty() && is_byte(node.inputs[0].dtype()); };
  const auto contracts = [](const Node& node) { return trait_of(node) == Trait::contraction; };
  if (options.strict || !options.integers || !any_node(graph.body, reads_bytes) || !any_node(graph.body, contracts))
    return graph;
  IntegerRules rules;
  return prune(rewrite(graph, std::ref(rules)), options);
}

}  // namespace ingot
