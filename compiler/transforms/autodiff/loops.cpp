// The gradient of a `while`: a loop that makes the same passes in reverse. The forward loop writes what that needs on
// tapes, which have a place for each pass, so the number of passes must have a bound.
#include <algorithm>

#include "compiler/analysis/trips.h"
#include "compiler/primitives/backward.h"
#include "compiler/transforms/autodiff/residuals.h"
#include "compiler/transforms/autodiff/sweep.h"

namespace ingot::autodiff {
namespace {

using namespace backward;

Type stacked(const Dim& count, Type type) {
  type.shape.insert(type.shape.begin(), count);
  return type;
}

class Reversal {
 public:
  Reversal(Sweep& outer, Node& loop, Block& home)
      : outer_(outer),
        builder_(outer.builder),
        loop_(loop),
        body_(loop.regions[1]),
        residuals_(outer.builder, loop, body_, home),
        sweep_(outer.builder, outer.activity, outer.counters),
        keys_(outer.activity.outer_keys(loop)) {
    for (std::size_t i = 0; i < loop.outputs.size(); ++i) {
      if (outer.activity.is_active(body_.parameters[i])) places_.push_back(i);
    }
  }

  bool is_needed() {
    const Names written = written_variables(loop_);
    return std::ranges::any_of(places_, [&](std::size_t i) { return bool(outer_.sum(loop_.outputs[i])); }) ||
           std::ranges::any_of(keys_, [&](Value key) { return written.contains(key.name()) && outer_.sum(key); });
  }

  void run() {
    refuse_writes_in_condition();
    count_passes();
    // A carried value that changes size has its cotangent padded to its capacity.
    Values initial = {builder_.size(0)};
    for (const std::size_t i : places_) {
      const Value output = loop_.outputs[i], cotangent = outer_.sum(output);
      const Type room = residuals_.capacity(output.type());
      initial.push_back(cotangent ? padded_to(builder_, cotangent, room.shape) : filled(builder_, room, 0));
    }
    for (const Value key : keys_) initial.push_back(outer_.take_or_zeros(key));

    std::size_t ready = 0;
    Block body = builder_.region([&] {
      const Values carried = parameters_like(initial);
      pass_ = builder_.map(Fn::subtract, {builder_.size(trips_ - 1), carried[0]});
      ready = builder_.open_blocks().back().nodes.size();
      return backward_pass(carried);
    });
    residuals_.resolve(body, ready, [&](Value value) { return taped(value); });
    for (std::size_t i = initial.size(); i < body.parameters.size(); ++i)
      initial.push_back(filled(builder_, body.parameters[i].type(), 0));
    Block condition = builder_.region(
        [&] { return Values{builder_.map(Fn::less, {parameters_like(initial)[0], builder_.size(trips_)})}; });
    hand_out(builder_.while_loop(initial, std::move(condition), std::move(body)));
  }

 private:
  // transpose(a) @ b for something that is the same in every pass.
  struct Product {
    Value target, a, b;
  };

  void refuse_writes_in_condition() const {
    for_each_node(loop_.regions[0], [&](const Node& node) {
      if (node.op != Op::write || !outer_.activity.is_active(outer_.activity.variable(node.variable()))) return;
      throw Error("the gradient passes through a variable that a loop's condition writes",
                  "move the write into the loop's body", node.location);
    });
  }

  Values parameters_like(const Values& values) {
    Values parameters;
    for (const Value value : values)
      parameters.push_back(builder_.parameter(parameters.empty() ? "undone" : "", value.type()));
    return parameters;
  }

  // Has the forward loop carry one more value, and returns its last.
  Value carry(const std::function<Value()>& first, const std::function<Value(Value)>& next) {
    const Type type = loop_.inputs.emplace_back(residuals_.add_before(first)).type();
    residuals_.add_to(loop_.regions[0], [&] { return builder_.parameter("", type); });
    body_.results.push_back(residuals_.add_to(body_, [&] { return next(builder_.parameter("", type)); }));
    return residuals_.add_output(type);
  }

  void count_passes() {
    const Trips trips = count_trips(loop_, sweep_.counters);
    sweep_.counters.insert(trips.counters.begin(), trips.counters.end());
    try {
      trips_ = trips.is_exact ? *trips.most : builder_.new_size("passes", trips.likely);
    } catch (const Error&) {
      throw Error("the gradient passes through this loop, whose number of passes has no bound",
                  "count the passes in its condition, as in `while k < 100 and ...`, or give a bound: " +
                      option(Option::dim, "passes", "0..1000"),
                  loop_.location);
    }
    room_ = trips.is_exact ? trips_ : trips_.as_symbol()->operands[0];
    const Value count =
        carry([&] { return builder_.size(0); },
              [&](Value done) {
                forward_pass_ = done;
                if (!trips.is_exact) {
                  builder_.add_node(
                      op::Assert{fmt::format("the loop makes more than the {} passes that its gradient has room for",
                                             to_string(room_))},
                      {builder_.map(Fn::less, {done, builder_.size(room_)})});
                }
                return builder_.map(Fn::add, {done, builder_.size(1)});
              });
    if (!trips.is_exact) builder_.add_node(op::BindSize{trips_}, {count});
  }

  Value put(Value tape, Value value, Value place) { return builder_.add(op::Scatter{0}, {tape, value, place}); }

  Value taped(Value value) {
    const Value tape = carry([&] { return filled(builder_, stacked(room_, value.type()), 0); },
                             [&](Value so_far) { return put(so_far, value, forward_pass_); });
    return builder_.add(op::Gather{0}, {tape, pass_});
  }

  // As has the product of an inner loop whose passes are counted as it runs.
  bool has_backward_sizes(Value value) const {
    const Dim count = element_count(value.shape());
    return std::ranges::any_of(builder_.open_blocks().back().nodes, [&](const auto& node) {
      return std::ranges::any_of(symbols_bound_by(*node),
                                 [&](const Dim& symbol) { return mentions(count, symbol.as_symbol()->name); });
    });
  }

  // One product over the rows of all passes is far faster than a thin one for each.
  bool defer(Value target, Value a, Value b) {
    if (residuals_.has_inner_sizes(a) || has_backward_sizes(a) || !residuals_.is_invariant(target)) return false;
    while (std::ranges::count(keys_, outer_.activity.key_of(target)) == 0) {
      if (const std::string* variable = residuals_.unwritten_variable(target)) {
        target = outer_.activity.variable(*variable);
      } else if (target.node_if(Op::transpose) != nullptr && target.rank() == 2 &&
                 target.node()->as<op::Transpose>().axes == Ints{1, 0}) {
        target = target.node()->inputs[0];
        std::swap(a, b);
      } else {
        return false;
      }
    }
    products_.push_back({outer_.activity.key_of(target), a, b});
    return true;
  }

  Values backward_pass(const Values& carried) {
    sweep_.defer_product = [&](Value target, Value a, Value b) { return defer(target, a, b); };
    const auto sums = carried.begin() + 1 + std::ssize(places_);
    for (std::size_t i = 0; i < keys_.size(); ++i) sweep_.give(keys_[i], sums[i]);
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const Value result = body_.results[places_[i]];
      sweep_.give(result, cropped(builder_, carried[1 + i], result.shape()));
    }
    sweep_.visit_all(body_);
    builder_.set_location(loop_.location);

    Values next = {builder_.map(Fn::add, {carried[0], builder_.size(1)})};
    for (const std::size_t i : places_)
      next.push_back(padded_to(builder_, sweep_.take_or_zeros(body_.parameters[i]), carried[next.size()].shape()));
    for (const Value key : keys_) next.push_back(sweep_.take_or_zeros(key));
    for (const Product& product : products_) {
      for (const Value rows : {product.a, product.b})
        next.push_back(put(builder_.parameter("", stacked(trips_, rows.type())), rows, pass_));
    }
    return next;
  }

  void hand_out(const Values& results) {
    auto result = results.begin() + 1;
    for (const std::size_t i : places_)
      outer_.give(loop_.inputs[i], cropped(builder_, *result++, loop_.inputs[i].shape()));
    for (const Value key : keys_) outer_.give(key, *result++);
    const auto all_rows = [&](Value stack) {
      return reshaped(builder_, stack, {stack.shape()[0] * stack.shape()[1], stack.shape()[2]});
    };
    for (const Product& product : products_) {
      const Value a = all_rows(*result++), b = all_rows(*result++);
      outer_.give_product(product.target, a, b);
    }
  }

  Sweep& outer_;
  Builder& builder_;
  Node& loop_;
  Block& body_;
  Residuals residuals_;
  Sweep sweep_;
  Values keys_;                      // What the loop uses from outside. Their cotangents are carried and added to.
  std::vector<std::size_t> places_;  // Of the carried values that are active.
  std::vector<Product> products_;
  Dim trips_, room_;
  Value forward_pass_, pass_;  // The number of a pass, in the forward loop and in the backward one.
};

}  // namespace

void sweep_loop(Sweep& outer, Node& node, Block& home) {
  if (Reversal reversal(outer, node, home); reversal.is_needed()) reversal.run();
}

}  // namespace ingot::autodiff
