#include "frontend/common/loops.h"

#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "frontend/common/forms.h"

namespace ingot::reader {
namespace {

constexpr std::int64_t kMostUnrolled = 64;

// The number of trips that the loop cannot pass, if the model gives one. Exporters write a huge one for none.
std::optional<Dim> unless_endless(const std::optional<Dim>& most) {
  return most && most->low() < std::int64_t{1} << 30 ? std::optional(max(*most, 0)) : std::nullopt;
}

std::optional<Dim> trip_limit(Value limit) {
  return limit && limit.known() ? unless_endless(limit.known()->front()) : std::nullopt;
}

// A Loop with its states spread over tensors. It carries the trip's number, the condition, the states and the stacks.
class TensorLoop {
 public:
  // Gives nothing if the states must be spread in another way, and the loop is then given up.
  using Body = std::function<std::optional<Values>(Value trip, const Values& states)>;

  TensorLoop(Context& context, std::string operation, std::string name, const Loop& loop, const Values& states,
             Body body)
      : context_(context),
        builder_(context.builder),
        operation_(std::move(operation)),
        name_(std::move(name)),
        limit_(loop.limit),
        body_(std::move(body)),
        initial_{builder_.size(0), loop.condition ? loop.condition : builder_.scalar(DType::boolean, 1)} {
    initial_.insert(initial_.end(), states.begin(), states.end());
    for (const Value value : initial_)
      loop_.carried.push_back({fmt::format("{}_{}", name_, std::ssize(loop_.carried) - kFirstState), value.type()});
  }

  // The final states, then the stacked outputs. The `packed` states hold sequences.
  std::optional<Values> run(const std::set<std::size_t>& packed) {
    if (!settle_types()) return std::nullopt;
    const std::size_t first_stack = initial_.size();
    const bool can_stop = trial_.results[1].known() != Shape{1} || initial_[1].known() != Shape{1};
    if (!can_stop && !limit_) fail("the loop never ends");
    const Block full_test = test(true);
    Trips bounds = count_trips(initial_, full_test, trial_);
    std::erase_if(bounds.limits, [](Value limit) { return limit.known().has_value(); });
    bounds.limits.push_back(limit_);
    std::optional<Dim> trips = can_stop ? std::nullopt : trip_limit(limit_);
    bounds.most = trips ? trips : unless_endless(bounds.most);
    // A loop that collects something on each trip needs their number as a size.
    const auto grows = [&](std::size_t i) {
      return !provably_less_equal(growth(i + kFirstState, 0, false).value_or(0), 0);
    };
    const bool counts = !trips && (trial_.results.size() > first_stack || std::ranges::any_of(packed, grows));
    context_.with_bound(bounds.limits, [&] {
      if (counts) trips = builder_.new_size(name_, bounds.most);
      if (counts) bounds.most = trips->as_symbol()->operands[0];
      loop_.bound_growth(trial_, bounds);
    });
    for (const Value output : std::span(trial_.results).subspan(first_stack)) add_stack(output.type(), *bounds.most);

    Block condition = test(can_stop),
          body = builder_.region([&] { return trip(first_stack, counts ? trips : std::nullopt); });
    if (body.results.empty()) return std::nullopt;
    Values results = builder_.while_loop(initial_, std::move(condition), std::move(body));
    if (counts) builder_.add_node(op::BindSize{*trips}, {results[0]});
    for (std::size_t i = kFirstState; trips && i < results.size(); ++i)
      results[i] =
          i < first_stack ? with_final_sizes(results[i], i, *trips) : ops::narrow(builder_, results[i], 0, 0, *trips);
    return Values(results.begin() + kFirstState, results.end());
  }

 private:
  static constexpr std::ptrdiff_t kFirstState = 2;

  [[noreturn]] void refuse(const std::string& feature) const {
    throw Refusal(Error(fmt::format("{} with {} is not supported", operation_, feature), {}, builder_.location()));
  }

  Values parameters() {
    return mapped(loop_.carried, [&](const auto& each) { return builder_.parameter("", each.type); });
  }

  Block test(bool can_stop) {
    return builder_.region([&] {
      const Values carried = parameters();
      if (!limit_) return Values{carried[1]};
      const Value below_limit = ops::less(builder_, carried[0], limit_);
      return Values{can_stop ? builder_.map(Fn::logical_and, {below_limit, carried[1]}) : below_limit};
    });
  }

  // The next values, or none. `counted` is the size that the trips will be counted into.
  Values trip(std::size_t first_stack, const std::optional<Dim>& counted) {
    const Values carried = parameters();
    if (counted) {
      const std::string message =
          fmt::format("the loop makes more trips than the bound on {} leaves room for", to_string(*counted));
      builder_.add_node(op::Assert{message},
                        {ops::less(builder_, carried[0], builder_.size(counted->as_symbol()->operands[0]))});
    }
    Values next = body_(carried[0], {carried.begin() + kFirstState, carried.begin() + first_stack}).value_or(Values());
    if (next.empty()) return next;
    next.insert(next.begin(), ops::add(builder_, carried[0], 1));
    for (std::size_t i = first_stack; i < carried.size(); ++i) {
      const Shape row(carried[i].shape().begin() + 1, carried[i].shape().end());
      next[i] = ops::with_shape(builder_, next[i], row, "a stacked output of a loop must fill its capacity");
      next[i] = ops::scatter(builder_, carried[i], next[i], {carried[0]}, 0);
    }
    return next;
  }

  // Builds the body until it is known which axes change from trip to trip.
  bool settle_types() {
    do {
      trial_ = context_.trial([&] { return trip(initial_.size(), std::nullopt); });
      if (trial_.results.empty()) return false;
      for (std::size_t i = kFirstState; i < initial_.size(); ++i) {
        const Type &before = loop_.carried[i].type, &after = trial_.results[i].type();
        if (after.dtype != before.dtype || after.rank() != before.rank())
          refuse(fmt::format("a carried value that changes from {} to {}", to_string(before), to_string(after)));
      }
    } while (loop_.find_growth(trial_));
    inner_ = loop_.inner_sizes(trial_);
    for (const Value output : std::span(trial_.results).subspan(initial_.size())) {
      if (inner_.appear_in(inner_.largest(element_count(output.shape()))))
        refuse("a stacked output whose size changes from trip to trip");
    }
    return true;
  }

  // A size that depends on data, such as that of x[i:i + 2], is taken to be at its capacity, and each trip checks that.
  void add_stack(Type type, const Dim& room) {
    for (Dim& size : type.shape) size = inner_.largest(size);
    type.shape.insert(type.shape.begin(), room);
    initial_.push_back(ops::zeros(builder_, type.shape, type.dtype));
    loop_.carried.push_back({name_, type});
  }

  // What a trip adds to an axis of a state, exactly or at most, if that is the same for every trip.
  std::optional<Dim> growth(std::size_t place, int axis, bool exactly) const {
    const Dim& next = trial_.results[place].shape()[axis];
    const Dim step = (exactly ? next : inner_.largest(next)) - trial_.parameters[place].shape()[axis];
    return inner_.appear_in(step) ? std::nullopt : std::optional(step);
  }

  // A final state, with each size that grew evenly written in terms of the number of trips.
  Value with_final_sizes(Value state, std::size_t place, const Dim& trips) {
    for (int axis = 0; axis < state.rank(); ++axis) {
      if (const auto step = growth(place, axis, true); step && provably_less_equal(0, *step))
        state = ops::with_size(builder_, state, axis, initial_[place].shape()[axis] + *step * trips,
                               "a carried value must grow");
    }
    return state;
  }

  Context& context_;
  Builder& builder_;
  std::string operation_, name_;
  Value limit_;
  Body body_;
  Values initial_;
  ops::LoopBuilder loop_{builder_, false};
  Block trial_;  // The body, with stand-ins for the sizes that change.
  InnerSizes inner_;
};

// One trip, with its results checked.
Data run_trip(Context& context, const Loop& loop, Value trip, const Data& states) {
  Data next = loop.body(trip, states);
  if (next.size() <= states.size()) fail("the body has too few outputs for {} carried values", states.size());
  for (std::size_t i = 0; i < next.size(); ++i) {
    if ((i == 0 || i > states.size()) && !next[i].is_tensor())
      fail("output {} of the body is {}, not a tensor", i, next[i].kind());
  }
  next[0] = context.builder.reshape(next[0].tensor, {});
  return next;
}

// The loop written out trip by trip. Nothing if it is not known when compiling where it ends.
std::optional<Data> unroll(Context& context, const Loop& loop) {
  const auto limit = trip_limit(loop.limit);
  if (!limit || !limit->is_constant() || *limit == 0 || limit->value() > kMostUnrolled) return std::nullopt;
  if (loop.condition && loop.condition.known() != Shape{1}) return std::nullopt;
  const auto write_out = [&]() -> std::optional<Data> {
    Data states = loop.states;
    std::vector<Values> stacks;
    for (std::int64_t trip = 0; trip < limit->value(); ++trip) {
      const Data next = run_trip(context, loop, context.builder.size(trip), states);
      std::copy_n(next.begin() + 1, states.size(), states.begin());
      stacks.resize(next.size() - 1 - states.size());
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(next[1 + states.size() + i].tensor);
      if (next[0].tensor.known() == Shape{0}) break;
      if (next[0].tensor.known() != Shape{1}) return std::nullopt;
    }
    for (const Values& stack : stacks) states.emplace_back(ops::stack(context.builder, stack, 0));
    return states;
  };
  bool ends = false;
  context.trial([&] {
    ends = write_out().has_value();
    return Values();
  });
  return ends ? write_out() : std::nullopt;
}

// Nothing if the body's results do not fit the forms of its states, which have then been widened.
std::optional<Data> run_in_forms(Context& context, const std::string& operation, const std::string& name,
                                 const Loop& loop, std::vector<Form>& forms) {
  Builder& builder = context.builder;
  Values initial;
  std::set<std::size_t> packed;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    if (forms[i].kind == Form::Kind::packed) packed.insert(initial.size() + (forms[i].packing.axis ? 1 : 0));
    spread(builder, loop.states[i], forms[i], initial);
  }
  std::vector<bool> ends_optional(forms.size());
  const auto body = [&](Value trip, const Values& states) -> std::optional<Values> {
    std::span<const Value> given = states;
    const Data next = run_trip(context, loop, trip, assemble(forms, given));
    InnerSizes inner;
    inner.note(builder.open_blocks().back());
    inner.note_carried(states, initial);
    const std::vector<Form> narrower = forms;
    for (std::size_t i = 0; i < forms.size(); ++i) {
      forms[i] = join(forms[i], form_of(next[i + 1]), inner);
      // Elements that lengthen from trip to trip would widen the form for ever.
      if (narrower[i].packing.axis && forms[i].packing != narrower[i].packing) forms[i].packing.longest.reset();
      ends_optional[i] = static_cast<bool>(next[i + 1].present);
    }
    if (forms != narrower) return std::nullopt;
    Values tensors = {next[0].tensor};
    for (std::size_t i = 0; i < forms.size(); ++i) spread(builder, next[i + 1], forms[i], tensors);
    for (std::size_t i = forms.size() + 1; i < next.size(); ++i) tensors.push_back(next[i].tensor);
    return tensors;
  };
  const std::optional<Values> tensors = TensorLoop(context, operation, name, loop, initial, body).run(packed);
  if (!tensors) return std::nullopt;
  std::span<const Value> rest = *tensors;
  Data results = assemble(forms, rest);
  for (std::size_t i = 0; i < forms.size(); ++i) {
    if (!ends_optional[i] && !results[i].is_left_out()) results[i] = contents_of(builder, results[i]);
  }
  results.insert(results.end(), rest.begin(), rest.end());
  return results;
}

bool is_sequence(const Datum& datum) { return datum.sequence.has_value(); }

bool is_unlike_list(const Datum& datum) {
  return datum.sequence && std::ranges::adjacent_find(datum.sequence->listed, std::not_equal_to(), &Value::type) !=
                               datum.sequence->listed.end();
}

}  // namespace

Data run_loop(Context& context, const std::string& operation, const std::string& name, const Loop& loop) {
  bool may_unroll = std::ranges::any_of(loop.states, is_sequence) || std::ranges::any_of(loop.captured, is_sequence);
  const auto unrolled = [&] { return std::exchange(may_unroll, false) ? unroll(context, loop) : std::nullopt; };
  auto forms = mapped(loop.states, [](const Datum& state) { return form_of(state); });
  const bool unlike =
      std::ranges::any_of(loop.states, is_unlike_list) || std::ranges::any_of(loop.captured, is_unlike_list);
  while (true) {
    if (unlike || std::ranges::any_of(forms, [](const Form& form) { return form.packing.axis.has_value(); })) {
      if (auto results = unrolled()) return *results;
    }
    try {
      if (auto results = run_in_forms(context, operation, name, loop, forms)) return *results;
    } catch (const Refusal&) {
      if (auto results = unrolled()) return *results;
      throw;
    }
  }
}

}  // namespace ingot::reader
