// Attention with a bounded past. Its weights have two time axes, and a mask makes them 0 outside a band of distances
// between a query and a key. That band is found by working out, for each distance, what is known of every value between
// the mask and the weights. Those are then computed for a piece's queries and the keys in reach of them.
#include <algorithm>
#include <cmath>

#include "compiler/interpreter/declared_constant.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"
#include "compiler/primitives/scalar.h"
#include "compiler/transforms/stream/follower.h"

namespace ingot::stream {
namespace {

constexpr std::int64_t kFarthestKey = 16384;
// Masks add -inf, the lowest number or -10000. No score makes up for that.
constexpr double kHiddenScore = -1e4;

// For each key from kFarthestKey steps before the query to as many after it, a number, or NaN if it is not known.
using Profile = std::vector<double>;
Profile uniform_profile(double number) { return Profile(2 * kFarthestKey + 1, number); }

// Such a comparison could change beyond the ends of its profile.
bool compares_past_all_keys(const Node& node) {
  return node.op == Op::map && is_comparison(node.function()) && std::ranges::any_of(node.inputs, [](Value bound) {
           const std::optional<Array> known =
               bound.rank() == 0 && !is_float(bound.dtype()) ? evaluate_constant(bound) : std::nullopt;
           return known && std::abs(known->real(0)) > kFarthestKey && std::abs(known->real(0)) < kNoBound;
         });
}

// How much a generated value changes if the query and the key both move on by a step. Nothing if that is not constant.
std::optional<std::int64_t> drift_of(Follower& follower, Value value) {
  if (follower[value].kind == Followed::Kind::fixed) return 0;
  if (follower[value].kind != Followed::Kind::generated || follower[value].is_tabled) return std::nullopt;
  const Node& node = *value.node();
  if (node.op == Op::iota) return is_timed(value.shape()[node.axis()]) ? 1 : 0;
  const auto drifts = mapped(node.inputs, [&](Value input) { return drift_of(follower, input); });
  if (std::ranges::any_of(drifts, std::logical_not())) return std::nullopt;
  if (trait_of(node) == Trait::view) return reads_table(node) ? std::nullopt : drifts[0];
  const Fn function = node.op == Op::map ? node.function() : Fn::replace;
  if (function == Fn::add) return *drifts[0] + *drifts[1];
  if (function == Fn::subtract) return *drifts[0] - *drifts[1];
  if (function == Fn::negative) return -*drifts[0];
  if (function == Fn::cast && size_of(value.dtype()) >= 4) return drifts[0];
  if (compares_past_all_keys(node)) return std::nullopt;
  if (is_comparison(function) && drifts[0] == drifts[1]) return 0;
  return std::ranges::count(drifts, 0) == std::ssize(drifts) ? std::optional(0) : std::nullopt;
}

double apply_to_known(const Node& map, const std::vector<double>& in) {
  const Fn function = map.function();
  const double a = in.front(), b = in.back();
  if (function == Fn::where) return std::isnan(a) ? (in[1] == b ? b : NAN) : a != 0 ? in[1] : b;
  if (!std::isnan(a) && !std::isnan(b)) {
    const ScalarFunction& definition = scalar_function(function);
    if (function == Fn::cast) return Array::scalar(map.output().dtype(), a).real(0);
    if (is_logical(function)) return static_cast<double>(definition.logical(a != 0, b != 0));
    return definition.real != nullptr ? definition.real(a, b) : NAN;
  }
  if ((function == Fn::add || function == Fn::subtract) && a <= kHiddenScore) return a;
  if (function == Fn::add && b <= kHiddenScore) return b;
  if ((function == Fn::multiply || function == Fn::logical_and) && (a == 0 || b == 0)) return 0;
  if (function == Fn::logical_or && (a == 1 || b == 1)) return 1;
  return function == Fn::divide && a == 0 ? 0 : NAN;
}

class BandFinder {
 public:
  explicit BandFinder(Follower& follower) : follower_(follower) { follower.keys = kEveryKey; }

  static constexpr Span kOneQuery{0, 1, Span::Kind::first},
      kEveryKey{kFarthestKey, 2 * kFarthestKey + 1, Span::Kind::first};

  // Widens the band to all the keys that are not known to be `neutral`.
  void require(const Profile& profile, const std::function<bool(double)>& is_neutral) {
    for (std::int64_t at = 0; at < std::ssize(profile); ++at) {
      if (is_neutral(profile[at])) continue;
      past = std::max(past, kFarthestKey - at);
      future = std::max(future, at - kFarthestKey);
    }
  }

  void note_stream(Value value, bool is_key) {
    if (follower_[value].kind != Followed::Kind::generated) follower_.stream(value);
    const Extent extent = extent_of(value.shape()[time_axes(value)[0]]);
    if (rate != 0 && rate != extent.rate) refuse("its queries and its keys come at different rates");
    rate = extent.rate;
    std::int64_t& delay = is_key ? key_delay : query_delay;
    delay = std::max({delay, follower_.least_delay(value).value_or(0), is_key ? -extent.offset : 0});
  }

  const Profile& profile_of(Value value, const Spans& spans) {
    Profile& known = profiles_[value][permute(spans, time_axes(value))];
    if (known.empty()) known = work_out(value, spans);
    return known;
  }

  std::int64_t past = 0, future = 0, rate = 0, query_delay = 0, key_delay = 0;

 private:
  // Nothing if it cannot be computed for all those distances, as when it looks them up in a shorter table.
  std::optional<Profile> of_mask(Value value, const Spans& spans) {
    follower_.relative.insert(value);
    const Value formula = follower_.at(value, spans);
    std::optional<Array> row;
    try {
      row = evaluate_declared_constant(formula);
    } catch (const Error&) {
      return std::nullopt;
    }
    const auto key_axis = std::ranges::find(spans, kEveryKey);
    if (!row) return uniform_profile(NAN);
    Profile profile;
    const std::int64_t stride = key_axis != spans.end() ? row_major_strides(row->shape())[key_axis - spans.begin()] : 1;
    const std::int64_t keys = key_axis != spans.end() ? kEveryKey.extra : 1;
    for (std::int64_t key = 0; key < keys; ++key) profile.push_back(row->real(key * stride));
    // Heads may differ.
    for (std::int64_t i = 0; i < row->size(); ++i) {
      double& known = profile[i / stride % keys];
      const double own = row->real(i);
      if (own != known) known = own <= kHiddenScore && known <= kHiddenScore ? std::max(own, known) : NAN;
    }
    return keys == 1 ? uniform_profile(profile[0]) : profile;
  }

  Profile work_out(Value value, const Spans& spans) {
    const Followed::Kind kind = follower_[value].kind;
    const Ints axes = time_axes(value);
    if (axes.empty()) {
      const std::optional<Array> array = evaluate_constant(follower_.fixed(value));
      return uniform_profile(array && array->size() > 0 && is_uniform(*array) ? array->real(0) : NAN);
    }
    if (kind == Followed::Kind::generated && !follower_[value].is_tabled) {
      // A mask may have been joined with a bias that is learnt, or that depends on more than distance.
      if (follower_[value].is_constant && drift_of(follower_, value) == 0) {
        if (std::optional<Profile> mask = of_mask(value, spans)) return std::move(*mask);
      }
      if (axes.size() == 1 || value.node()->op == Op::iota || compares_past_all_keys(*value.node()))
        return uniform_profile(NAN);
    } else if (kind != Followed::Kind::pending) {
      note_stream(value, spans[axes[0]] == kEveryKey);
      return uniform_profile(NAN);
    }
    const Node& node = *value.node();
    const bool reduces_time = node.op == Op::reduce && !is_local(node);
    if (reduces_time && spans[axes[0]] == kEveryKey)
      refuse("it normalises over the queries, which include later steps", {}, node.location);
    std::vector<const Profile*> inputs;
    inputs.reserve(node.inputs.size());
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      inputs.push_back(&profile_of(node.inputs[i], follower_.input_spans(node, i, spans)));
    if (trait_of(node) == Trait::view) return *inputs[0];
    if (reduces_time) require_reduced(node, *inputs[0]);
    return node.op == Op::map ? of_map(node, inputs, spans) : uniform_profile(NAN);
  }

  void require_reduced(const Node& node, const Profile& terms) {
    const double identity = reducer_identity(node.function(), node.output().dtype()).real(0);
    const auto is_hidden = [&](double number) { return identity < 0 && number <= kHiddenScore; };
    require(terms, [&](double number) { return number == identity || is_hidden(number); });
    // With a finite score for every key, the first query would take them all, the later ones too.
    const std::span first_row = std::span(terms).subspan(kFarthestKey);
    if (std::ranges::all_of(first_row, is_hidden) && std::ranges::max(first_row) > identity)
      refuse("its first query sees no key, and so attends to all of them", "mask with -inf", node.location);
  }

  Profile of_map(const Node& node, const std::vector<const Profile*>& inputs, const Spans& spans) {
    Profile profile = uniform_profile(NAN);
    std::vector<double> numbers(inputs.size());
    for (std::size_t at = 0; at < profile.size(); ++at) {
      for (std::size_t i = 0; i < inputs.size(); ++i) numbers[i] = (*inputs[i])[at];
      profile[at] = apply_to_known(node, numbers);
    }
    if (node.function() == Fn::where || std::isnan(profile.front())) return profile;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (std::isnan(inputs[i]->front()) && std::ranges::count(follower_.input_spans(node, i, spans), kEveryKey) > 0)
        follower_.hidden[node.output()] = profile.front();
    }
    return profile;
  }

  Follower& follower_;
  ValueMap<std::map<Spans, Profile>> profiles_;
};

}  // namespace

void follow_attention(Follower& follower, const Node& node) {
  const Value y = node.output();
  const std::size_t side = time_axes(node.inputs[0]).size() == 2 ? 0 : 1;
  const Value weights = node.inputs[side], values = node.inputs[1 - side];
  if (time_axes(weights).size() != 2 || time_axes(values).size() != 1 || time_axes(y).size() != 1)
    refuse("it sums over the whole signal");
  BandFinder band(follower);
  const Spans one_query(y.rank(), BandFinder::kOneQuery);
  band.require(band.profile_of(weights, follower.input_spans(node, side, one_query)),
               [](double number) { return number == 0; });
  band.note_stream(values, true);
  const Location origin = follower[weights].origin;
  if (band.future == kFarthestKey)
    refuse("its attention looks at all later steps, or has a mask that depends on more than the distance between steps",
           {}, origin);
  if (band.past == kFarthestKey) {
    refuse(fmt::format("its attention looks back without a bound, or by {} steps or more", kFarthestKey),
           "mask the distant past, or keep a cache with " + option(Option::state), origin);
  }
  const std::int64_t delay = std::max(band.query_delay, band.key_delay + band.future);
  follower.keys = {delay + band.past, band.past + band.future, Span::Kind::keys};
  const Spans queries(y.rank(), {delay});
  Values inputs;
  for (const std::size_t i : {0, 1})
    inputs.push_back(follower.at(node.inputs[i], follower.input_spans(node, i, queries)));
  follower.give(node, {follower.builder.add(Op::dot, inputs), static_cast<int>(time_axes(y)[0]), band.rate, delay});
}

}  // namespace ingot::stream
