// Follows each contraction's result through views and through arithmetic with per-channel constants, composing that
// arithmetic into one scale and one shift for each channel. Batch normalisation is the usual source.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// Each user of shared weights gets its own scaled copy, so an unrolled loop must not qualify.
constexpr int kMostCopies = 4;

// A weight of this many significant bits, times a pixel or a count, is exact.
constexpr int kFewBits = 12;
// A shift of more than this many times a channel's weights is there to cancel a sum as large.
constexpr double kLargestShift = 64;

// result * scale + shift, by channel.
struct Affine {
  std::vector<double> scale;
  std::vector<double> shift;
  int shifts = 0;  // How many additions and subtractions went into it.

  bool scales() const {
    return std::any_of(scale.begin(), scale.end(), [](double factor) { return factor != 1; });
  }
};

// Where a contraction's output channels are.
struct Channels {
  int weights;      // Which input is constant.
  int weight_axis;  // In that input.
  int result_axis;
};

std::optional<Channels> find_channels(const Node& node) {
  if (node.op != Op::conv && node.op != Op::dot) return std::nullopt;
  // The 16-bit types have too little range and precision to take a scale.
  if (node.output().dtype() != DType::f32 && node.output().dtype() != DType::f64) return std::nullopt;
  const int rank = node.output().rank();
  if (node.inputs[1].constant()) return Channels{1, node.inputs[1].rank() - 1, rank - 1};
  if (node.op == Op::dot && node.inputs[0].constant()) return Channels{0, node.inputs[0].rank() - 2, rank - 2};
  return std::nullopt;
}

// The axis of a view's result that is its input's `axis`, or -1 if there is none.
int follow_axis(const Node& view, int axis) {
  if (axis < 0) return -1;
  if (view.op == Op::transpose) return static_cast<int>(inverse_permutation(view.as<op::Transpose>().axes)[axis]);
  const Shape& before = view.inputs[0].shape();
  const Shape& after = view.output().shape();
  const Dim stride = element_count(Shape(before.begin() + axis + 1, before.end()));
  Dim inner = 1;
  for (int i = view.output().rank() - 1; i >= 0; --i) {
    if (inner == stride && after[i] == before[axis]) return i;
    inner = inner * after[i];
  }
  return -1;
}

// `affine` followed by the map, if that only scales or shifts x by finite constants along `axis`.
std::optional<Affine> compose(Affine affine, const Node& map, Value x, int axis) {
  if (map.op != Op::map || map.output().type() != x.type()) return std::nullopt;
  const Fn function = map.function();
  const bool x_first = map.inputs[0] == x;
  const bool shifts = function == Fn::add || function == Fn::subtract;
  const bool negates = function == Fn::negative || (function == Fn::subtract && !x_first);
  if (!shifts && !negates && function != Fn::multiply && !(function == Fn::divide && x_first)) return std::nullopt;

  const Array none = Array::scalar(x.dtype(), 1);
  const Array* operand = map.inputs.size() == 1 ? &none : map.inputs[x_first ? 1 : 0].constant();
  if (!operand || operand->size() == 0) return std::nullopt;
  if (operand->size() != 1 && (axis < 0 || operand->shape()[axis] != operand->size())) return std::nullopt;

  for (std::size_t channel = 0; channel < affine.scale.size(); ++channel) {
    const double value = operand->real(operand->size() == 1 ? 0 : static_cast<std::int64_t>(channel));
    double factor = negates ? -1 : 1;
    if (function == Fn::multiply) factor = value;
    if (function == Fn::divide) factor = 1 / value;
    affine.scale[channel] *= factor;
    affine.shift[channel] *= factor;
    if (shifts) affine.shift[channel] += function == Fn::subtract && x_first ? -value : value;
    if (!std::isfinite(affine.scale[channel] + affine.shift[channel])) return std::nullopt;
  }
  affine.shifts += shifts;
  return affine;
}

// What the weights say of how exactly each channel is computed.
struct Survey {
  std::vector<double> magnitudes;  // The sum of each channel's.
  bool may_be_exact = false;       // Some channel has only weights like those of a box filter or of an identity.
};

Survey survey_of(const Array& weights, int axis) {
  const std::int64_t count = weights.shape()[axis], run = row_major_strides(weights.shape())[axis];
  Survey survey{std::vector<double>(count)};
  std::vector<bool> is_rounded(count);
  for (std::int64_t i = 0; i < weights.size(); ++i) {
    const std::int64_t channel = i / run % count;
    survey.magnitudes[channel] += std::abs(weights.real(i));
    if (!is_rounded[channel]) is_rounded[channel] = !is_short(weights.real(i), kFewBits);
  }
  for (std::int64_t channel = 0; channel < count; ++channel)
    survey.may_be_exact = survey.may_be_exact || (!is_rounded[channel] && survey.magnitudes[channel] != 0);
  return survey;
}

// Whether folding `longer`, which is `affine` and one more step, gives what the steps do, within the sum's own
// rounding.
bool keeps_digits(const Affine& affine, const Affine& longer, const Survey& survey) {
  for (std::size_t channel = 0; channel < affine.scale.size(); ++channel) {
    const double shift = std::abs(affine.shift[channel]), scale = std::abs(longer.scale[channel]);
    if (survey.may_be_exact && (shift != 0 || scale != std::exp2(std::logb(scale)))) return false;
    if (shift > kLargestShift * std::abs(affine.scale[channel]) * survey.magnitudes[channel] &&
        survey.magnitudes[channel] != 0)
      return false;
  }
  return true;
}

// `weights` with each index of `axis` multiplied by its scale. Nothing if an element would overflow, or a
// whole channel would underflow.
template <typename T>
std::optional<Array> scale_along(const Array& weights, int axis, const std::vector<double>& scale,
                                 const Survey& survey) {
  constexpr double kLeast = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  for (std::size_t channel = 0; channel < scale.size(); ++channel) {
    const double magnitude = survey.magnitudes[channel], scaled = magnitude * std::abs(scale[channel]);
    if (magnitude >= kLeast && scale[channel] != 0 && scaled < kLeast) return std::nullopt;
  }
  Array result(weights.dtype(), weights.shape());
  const std::int64_t run = row_major_strides(weights.shape())[axis];
  const std::byte* from = weights.data();
  std::byte* to = result.mutable_data();
  for (const std::byte* end = from + weights.byte_count(); from != end;) {
    for (const double factor : scale) {
      for (std::int64_t i = 0; i < run; ++i, from += sizeof(T), to += sizeof(T)) {
        T element;
        std::memcpy(&element, from, sizeof(T));
        element = static_cast<T>(element * factor);
        if (!std::isfinite(element)) return std::nullopt;
        std::memcpy(to, &element, sizeof(T));
      }
    }
  }
  return result;
}

class WeightFolder {
 public:
  WeightFolder(const Graph& graph, const PassOptions& options) : options_(options), uses_(count_uses(graph.body)) {
    for (const std::byte* elements : options.shared_weights) ++storage_uses_[elements];
    for_each_node(graph.body, [&](const Node& node) {
      for (const Value input : node.inputs) {
        last_user_[input] = &node;
        if (const Array* array = input.constant()) ++storage_uses_[array->data()];
      }
    });
  }

  std::optional<Values> operator()(Rewriter& rewriter, const Node& node, const Values& inputs) {
    if (const Value* absorbed = absorbed_.find(&node)) return Values{rewriter[*absorbed]};
    const std::optional<Channels> channels = find_channels(node);
    return channels ? fold(rewriter.builder(), node, inputs, *channels) : std::nullopt;
  }

 private:
  const Node* only_user(Value value) const {
    const auto* user = last_user_.find(value);
    return user != nullptr && uses_.at(value) == 1 ? *user : nullptr;
  }

  // Scaled weights would no longer fit the type that they are stored in.
  bool stays_narrow(const Node& node, const Array& weights) const {
    Value left = node.inputs[0];
    while (left.node() != nullptr && trait_of(*left.node()) == Trait::view) left = left.node()->inputs[0];
    std::set<DType> types = weights.size() > kSmallElements ? options_.weight_types : std::set<DType>();
    if (const Value narrow = widened_from(left); narrow && options_.narrow_weights) types.insert(narrow.dtype());
    return !has_short_sums(node) &&
           std::ranges::any_of(types, [&](DType dtype) { return exactly_as(weights, dtype).has_value(); });
  }

  std::optional<Values> fold(Builder& builder, const Node& node, Values inputs, const Channels& channels) {
    const Array& weights = *node.inputs[channels.weights].constant();
    const std::int64_t count = weights.shape()[channels.weight_axis];
    const bool may_scale = storage_uses_.at(weights.data()) <= (options_.small ? 1 : kMostCopies);

    Affine affine{std::vector<double>(count, 1), std::vector<double>(count, 0)};
    std::vector<std::pair<const Node*, Value>> maps;
    std::optional<Survey> survey;
    int axis = channels.result_axis;
    for (Value x = node.output(); only_user(x); x = only_user(x)->output()) {
      const Node* user = only_user(x);
      if (user->op == Op::transpose || user->op == Op::reshape) {
        axis = follow_axis(*user, axis);
        continue;
      }
      std::optional<Affine> longer = compose(affine, *user, x, axis);
      if (!longer || (longer->scales() && (!may_scale || stays_narrow(node, weights)))) break;
      // A lone bias needs no look at the weights.
      if (longer->scales() || longer->shifts > 1) {
        if (!survey) survey = survey_of(weights, channels.weight_axis);
        if (!keeps_digits(affine, *longer, *survey)) break;
      }
      affine = std::move(*longer);
      maps.emplace_back(user, x);
    }
    if (!affine.scales() && affine.shifts < 2) return std::nullopt;

    Ints bias_shape(node.output().rank(), 1);
    bias_shape[channels.result_axis] = count;
    const Array bias = Array::from_reals(weights.dtype(), bias_shape, affine.shift);
    for (const double element : bias.reals()) {
      if (!std::isfinite(element)) return std::nullopt;
    }
    if (affine.scales()) {
      const auto scale = weights.dtype() == DType::f32 ? scale_along<float> : scale_along<double>;
      const std::optional<Array> scaled = scale(weights, channels.weight_axis, affine.scale, *survey);
      if (!scaled) return std::nullopt;
      inputs[channels.weights] = builder.constant(*scaled);
      builder.label(inputs[channels.weights], node.inputs[channels.weights].name());
    }
    for (const auto& [map, input] : maps) absorbed_[map] = input;
    Value result = builder.add(node.op, inputs, node.attributes);
    if (affine.shifts > 0) {
      builder.set_location(maps.back().first->location);
      result = builder.map(Fn::add, {result, builder.constant(bias)});
    }
    // The contraction's own name would now be on a different value.
    builder.label(result, maps.back().first->output().name());
    return Values{result};
  }

  const PassOptions& options_;
  ValueMap<int> uses_;
  ValueMap<const Node*> last_user_;
  std::unordered_map<const std::byte*, int> storage_uses_;
  NodeMap<Value> absorbed_;  // Maps that are now the identity on this input.
};

}  // namespace

Graph fold_weights(Graph graph, const PassOptions& options) {
  const auto has_weights = [](const Node& node) { return find_channels(node).has_value(); };
  if (options.strict || !any_node(graph.body, has_weights)) return graph;
  WeightFolder folder(graph, options);
  return prune(rewrite(graph, std::ref(folder)), options);
}

}  // namespace ingot
