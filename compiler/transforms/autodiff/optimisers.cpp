#include "compiler/transforms/autodiff/optimisers.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/collective.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/table.h"
#include "compiler/primitives/backward.h"
#include "compiler/transforms/autodiff/gradients.h"

namespace ingot {
namespace {

using Method = Optimiser::Method;

Formula read(Builder& builder, const std::string& name, const Type& type) {
  return {builder, builder.add(op::Read{name, type.dtype, type.shape})};
}

void write(Builder& builder, const std::string& name, Value value) { builder.add_node(op::Write{name}, {value}); }

// Changes one part of a parameter's state, which starts as zeros, and returns its new value.
Formula advance(Builder& builder, const std::string& name, const Type& type,
                const std::function<Formula(const Formula&)>& change) {
  const auto found = std::ranges::find(*builder.variables, name, &Variable::name);
  if (found == builder.variables->end()) {
    builder.variables->push_back({name, Array(type.dtype, evaluate(type.shape))});
  } else if (found->initial.type() != type || found->trainable) {
    throw Error(fmt::format("the optimiser keeps its state in '{}', but that is already another variable", name),
                "rename the variable");
  }
  const Formula next = change(read(builder, name, type));
  write(builder, name, next);
  return next;
}

// An optimiser passes through a graph as a small tensor of its settings, so that every front end can hand one on.
Value pack(Builder& builder, const Optimiser& optimiser) {
  if (!is_float(optimiser.rate.dtype()) || element_count(optimiser.rate.shape()) != 1)
    fail("the learning rate must be a float scalar, not {}", to_string(optimiser.rate.type()));
  for (const double decay : {optimiser.momentum, optimiser.beta2}) {
    if (!(decay >= 0 && decay < 1)) fail("a momentum or a beta must be from 0 to below 1, not {}", decay);
  }
  if (!(optimiser.epsilon >= 0 && optimiser.weight_decay >= 0)) fail("epsilon and weight_decay cannot be negative");
  const std::vector<double> settings = {static_cast<double>(optimiser.method), optimiser.momentum, optimiser.beta2,
                                        optimiser.epsilon, optimiser.weight_decay};
  const Value rate = builder.reshape(builder.cast(optimiser.rate, DType::f64), {1});
  return builder.add(op::Concat{0},
                     {rate, builder.constant(Array::from_reals(DType::f64, {std::ssize(settings)}, settings))});
}

Optimiser unpack(Builder& builder, Value packed) {
  // One that was made eagerly comes as a constant.
  if (const Array* whole = packed.type() == Type{DType::f64, {6}} ? packed.constant() : nullptr) {
    const std::vector<double> all = whole->reals();
    const auto part = [&](const std::vector<double>& numbers) {
      return builder.constant(Array::from_reals(DType::f64, {std::ssize(numbers)}, numbers));
    };
    packed = builder.add(op::Concat{0}, {part({all[0]}), part({all.begin() + 1, all.end()})});
  }
  const Node* parts = packed.type() == Type{DType::f64, {6}} ? packed.node_if(Op::concat) : nullptr;
  const Array* settings = parts != nullptr ? parts->inputs.back().constant() : nullptr;
  if (settings == nullptr || settings->size() != 5 ||
      !(settings->real(0) >= 0 && settings->real(0) <= static_cast<double>(Method::adamw))) {
    throw Error("minimize needs an optimiser that is known when compiling",
                "write it as in minimize(loss, sgd(rate=0.01)); only the rate may vary");
  }
  return {static_cast<Method>(static_cast<int>(settings->real(0))),
          builder.reshape(parts->inputs[0], {}),
          settings->real(1),
          settings->real(2),
          settings->real(3),
          settings->real(4)};
}

// Those that are named, or else all that the graph has read so far.
Values parameters_of(Builder& builder, const Values& named) {
  Values reads;
  std::set<std::string> wanted;
  for (const Value value : named) {
    if (value.node_if(Op::read) == nullptr)
      throw Error("minimize can update only variables", "name a param or a var after the optimiser");
    if (wanted.insert(value.node()->variable()).second) reads.push_back(value);
  }
  if (!named.empty() || builder.variables == nullptr) return reads;
  for (const Block& block : builder.open_blocks()) {
    for_each_node(block, [&](const Node& node) {
      if (node.op == Op::read) wanted.insert(node.variable());
    });
  }
  for (const Variable& variable : *builder.variables) {
    if (variable.trainable && is_float(variable.initial.dtype()) && wanted.contains(variable.name))
      reads.push_back(read(builder, variable.name, variable.initial.type()));
  }
  return reads;
}

// Scales the gradients together so that their joint length is at most `limit`.
void clip_gradients(Builder& builder, Values& gradients, double limit) {
  if (!(limit > 0)) fail("clip must be above 0, not {}", limit);
  Formula squares(builder, builder.scalar(DType::f64, 0));
  for (const Value gradient : gradients) {
    const Formula wide(builder, ops::widen(builder, gradient));
    squares = squares + Formula(builder, builder.cast(backward::summed_to(builder, wide * wide, {}), DType::f64));
  }
  const Value scale = map_of(Fn::minimum, {limit / (map_of(Fn::sqrt, {squares}) + 1e-6), 1});
  for (Value& gradient : gradients)
    gradient = builder.map(Fn::multiply, {gradient, builder.cast(scale, gradient.dtype())});
}

Values minimize(Builder& builder, table::Inputs in, table::Settings at) {
  const Optimiser optimiser = unpack(builder, in[1]);
  const Values parameters = parameters_of(builder, {in.begin() + 2, in.end()});
  const Values found = cotangents_of(builder, {in[0]}, {unit_cotangent(builder, in[0], "minimize")}, parameters);
  std::vector<std::string> names;
  Values gradients;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i].node()->variable();
    if (!found[i] && in.size() > 2) throw Error(fmt::format("the loss does not depend on '{}'", name), "leave it out");
    if (!found[i]) continue;
    names.push_back(name);
    gradients.push_back(found[i]);
  }
  if (names.empty()) throw Error("the loss depends on no parameter", "declare what is to be learned with `param`");
  if (at.flag("distributed")) gradients = ops::average_over_processes(builder, gradients);
  if (at.has("clip")) clip_gradients(builder, gradients, at.real("clip"));
  for (std::size_t i = 0; i < names.size(); ++i) apply_gradient(builder, optimiser, names[i], gradients[i]);
  return {};
}

}  // namespace

void apply_gradient(Builder& builder, const Optimiser& optimiser, const std::string& variable, Value gradient) {
  // The state of 16-bit parameters is f32, in which Adam's epsilon is not zero.
  const Formula old(builder, ops::widen(builder, read(builder, variable, gradient.type())));
  const Type type = old.value.type();
  const auto scalar = [&](Value precise) { return Formula(builder, builder.cast(precise, type.dtype)); };
  const Formula rate(builder, builder.cast(optimiser.rate, DType::f64));
  Formula slope(builder, ops::widen(builder, gradient)), next = old;
  if (optimiser.weight_decay != 0 && optimiser.method == Method::adamw) {
    next = old * scalar(1 - rate * optimiser.weight_decay);
  } else if (optimiser.weight_decay != 0) {
    slope = slope + old * optimiser.weight_decay;
  }
  const double beta1 = optimiser.momentum, beta2 = optimiser.beta2;
  if (optimiser.method == Method::adam || optimiser.method == Method::adamw) {
    const Value steps =
        advance(builder, variable + ".steps", {DType::i64, {}}, [](const Formula& count) { return count + 1; });
    const auto unbiasing = [&](double beta) {
      return 1 - map_of(Fn::power, {beta, {builder, builder.cast(steps, DType::f64)}});
    };
    const Formula first = advance(builder, variable + ".first_moment", type,
                                  [&](const Formula& mean) { return mean * beta1 + slope * (1 - beta1); });
    const Formula second = advance(builder, variable + ".second_moment", type,
                                   [&](const Formula& mean) { return mean * beta2 + slope * slope * (1 - beta2); });
    const Formula spread =
        map_of(Fn::sqrt, {second}) * scalar(1 / map_of(Fn::sqrt, {unbiasing(beta2)})) + optimiser.epsilon;
    next = next - first * scalar(rate / unbiasing(beta1)) / spread;
  } else {
    if (beta1 != 0) {
      const Formula velocity = advance(builder, variable + ".velocity", type,
                                       [&](const Formula& earlier) { return earlier * beta1 + slope; });
      slope = optimiser.method == Method::nesterov ? slope + velocity * beta1 : velocity;
    }
    next = next - slope * scalar(rate);
  }
  write(builder, variable, builder.cast(next, gradient.dtype()));
}

namespace table {

void add_optimiser_operators(Table& table) {
  table
      .add_many("minimize",
                "One step of the optimiser on the scalar loss, for every param that it depends on, or for the "
                "variables given. `clip` limits the gradients' joint length, and `distributed` first averages them "
                "over all processes",
                {input("loss"),
                 input("optimiser", Literal::own),
                 {"variables", Kind::tensors, true, {}, Literal::own},
                 defaulted("clip", Kind::real),
                 defaulted("distributed", Kind::flag, false)},
                minimize)
      .results = 0;
  const auto add_descent = [&](std::string_view name, std::string_view summary, double momentum) {
    table.add_many(name, summary,
                   {input("rate", Literal::precise), defaulted("momentum", Kind::real, momentum),
                    defaulted("weight_decay", Kind::real, 0.0), defaulted("nesterov", Kind::flag, false)},
                   [](Builder& builder, Inputs in, Settings at) {
                     return Values{pack(builder, {at.flag("nesterov") ? Method::nesterov : Method::sgd, in[0],
                                                  at.real("momentum"), 0, 0, at.real("weight_decay")})};
                   });
  };
  add_descent("sgd", "Stochastic gradient descent, for minimize", 0);
  add_descent("momentum", "sgd with a momentum of 0.9 by default", 0.9);
  const auto add_adam = [&](std::string_view name, std::string_view summary, Method method, double decay) {
    table.add_many(name, summary,
                   {optional_input("rate", Literal::precise), defaulted("beta1", Kind::real, 0.9),
                    defaulted("beta2", Kind::real, 0.999), defaulted("epsilon", Kind::real, 1e-8),
                    defaulted("weight_decay", Kind::real, decay)},
                   [method](Builder& builder, Inputs in, Settings at) {
                     const Value rate = in[0] ? in[0] : builder.scalar(DType::f64, 0.001);
                     return Values{pack(builder, {method, rate, at.real("beta1"), at.real("beta2"), at.real("epsilon"),
                                                  at.real("weight_decay")})};
                   });
  };
  add_adam("adam", "Adam, for minimize. The rate is 0.001 by default", Method::adam, 0);
  add_adam("adamw", "Adam with weight decay apart from the gradient", Method::adamw, 0.01);
}

}  // namespace table
}  // namespace ingot
