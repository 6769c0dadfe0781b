// `while` and `for`. The body is built on a guess at the carried types, and again until it gives back what it took.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/loops.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {
namespace {

constexpr const char* kCounter = "\xff<counter>";

using Carried = ops::LoopBuilder::Carried;

// What a carried value is before the loop.
struct Start {
  Operand initial;
  std::shared_ptr<WeakType> weak_type;
  bool owns_weak_type = false;
};

struct Loop : ops::LoopBuilder {
  const Statement& statement;
  std::vector<Start> starts;  // One for each of `carried`.
  Names late;                 // Needed after the loop, but with no value before it.
  bool runs = false;          // At least once.
  bool retry = false;         // The last attempt found a type to change.

  // Of a `for`.
  Value stop, step;
  std::optional<std::int64_t> known_step;
  bool may_wrap = true;  // Whether a step past the end could overflow an i64.
  std::optional<Interval> counts;
  std::optional<Dim> most_trips;

  void carry(Carried value, Start start) {
    carried.push_back(std::move(value));
    starts.push_back(std::move(start));
  }
};

// Whether a `break` belongs to the loop that has these statements.
bool can_leave(const std::vector<Statement>& statements) {
  return std::any_of(statements.begin(), statements.end(), [](const Statement& statement) {
    if (statement.kind != Statement::Kind::branch) return statement.kind == Statement::Kind::leave;
    return can_leave(statement.bodies[0].statements) || can_leave(statement.bodies[1].statements);
  });
}

std::string shown_name(const Statement& loop, const std::string& name) {
  return name == kCounter ? loop.targets[0].name() : name == kLeft ? "done" : name;
}

// Evaluates the range, once. False if the loop is known never to run.
bool start_counter(Context& context, Loop& loop) {
  auto bounds = mapped(loop.statement.values, [&](const Expression& value) { return evaluate(context, value); });
  context.move_to(loop.statement.position);
  if (bounds.size() == 1) bounds.insert(bounds.begin(), Operand::of(Number()));
  if (bounds.size() == 2) bounds.push_back(Operand::of(Number::of_integer(1)));
  std::optional<DType> own;
  for (const Operand& bound : bounds) {
    if (!bound.is_numeric() || bound.rank() != 0 || !is_integer(bound.suggested_dtype())) {
      throw Mistake(fmt::format("range takes integer scalars, not {}", describe(bound)), "cast it, as in i64(x)");
    }
    if (bound.own_dtype()) own = !own || own == bound.own_dtype() ? bound.own_dtype() : DType::i64;
  }
  const DType dtype = own.value_or(DType::i64);
  const std::optional<Dim> start = bounds[0].known_size(), stop = bounds[1].known_size(), step = bounds[2].known_size();
  if (step && step->is_constant()) loop.known_step = step->value();
  if (loop.known_step == 0) throw Mistake("the step of a range cannot be 0");
  const auto modest = [](const std::optional<Dim>& size) {
    return size && (!size->is_constant() || (size->value() > -kLargestSize && size->value() < kLargestSize));
  };
  if (modest(start) && modest(stop) && modest(step) && loop.known_step) {
    const Dim distance = *loop.known_step > 0 ? *stop - *start : *start - *stop;
    loop.may_wrap = false;
    loop.runs = provably_less_equal(1, distance);
    if (provably_less_equal(distance, 0)) return false;
  }
  Values values;
  for (const Operand& bound : bounds) values.push_back(context.builder.cast(tensor(context, bound, dtype), dtype));
  loop.stop = values[1];
  loop.step = values[2];
  const auto first = interval_of(values[0], context.counters), last = interval_of(values[1], context.counters);
  if (first && last && loop.known_step && modest(step)) {
    const std::int64_t stride = *loop.known_step;
    loop.counts = stride > 0 ? Interval{first->low, last->high - 1} : Interval{last->low + 1, first->high};
    const Dim later_trips = floor_divide(loop.counts->high - loop.counts->low, std::abs(stride));
    loop.most_trips = max(ceil_divide(loop.counts->high - loop.counts->low + 1, std::abs(stride)), 0);
    if (stride > 1 && first->low == first->high) loop.counts->high = first->low + later_trips * stride;
  }
  if (!loop.known_step) {
    const Operand moves = binary(context, "!=", Operand::of(loop.step), Operand::of(Number()));
    context.builder.add_node(op::Assert{"the step of a range is 0"}, {tensor(context, moves)});
  }
  loop.carry({kCounter, values[0].type()}, {Operand::of(values[0])});
  return true;
}

Operand loop_test(Context& context, const Loop& loop) {
  if (loop.statement.kind == Statement::Kind::repeat) return condition(context, loop.statement.values[0]);
  const Value counter = context.frame->scope.find(kCounter)->tensor;
  if (loop.known_step)
    return Operand::of(context.builder.map(*loop.known_step > 0 ? Fn::less : Fn::greater, {counter, loop.stop}));
  const Value rising = context.builder.map(Fn::greater, {loop.step, context.builder.scalar(counter.dtype(), 0)});
  return Operand::of(context.builder.map(Fn::where, {rising, context.builder.map(Fn::less, {counter, loop.stop}),
                                                     context.builder.map(Fn::greater, {counter, loop.stop})}));
}

Value next_count(Context& context, const Loop& loop, Value counter) {
  const Value next = context.builder.map(Fn::add, {counter, loop.step});
  const bool single_step = loop.known_step == 1 || loop.known_step == -1;
  if (single_step || (!loop.may_wrap && counter.dtype() == DType::i64)) return next;
  // A longer step could wrap past the end of the type, and the loop would start over.
  const Value rising = context.builder.map(Fn::greater, {loop.step, context.builder.scalar(counter.dtype(), 0)});
  const Value advanced = context.builder.map(Fn::equal, {rising, context.builder.map(Fn::greater, {next, counter})});
  return context.builder.map(Fn::where, {advanced, next, loop.stop});
}

void bind_carried(Context& context, const Loop& loop) {
  for (auto start = loop.starts.begin(); const Carried& carried : loop.carried) {
    Operand parameter = Operand::of(context.builder.parameter(shown_name(loop.statement, carried.name), carried.type));
    parameter.weak_type = start++->weak_type;
    context.frame->scope.set(carried.name, std::move(parameter));
  }
}

Value next_value(Context& context, Loop& loop, std::size_t place) {
  Carried& carried = loop.carried[place];
  if (carried.name == kCounter) return next_count(context, loop, context.frame->scope.find(kCounter)->tensor);
  const Operand next = look_up(context, {Expression::Kind::name, loop.statement.position, carried.name});
  const std::string change = fmt::format("'{}' is {} before the loop, but {} after its body", carried.name,
                                         to_string(Type{carried.type.dtype, carried.initial_shape}), describe(next));
  Operand before = Operand::of(Array(carried.type.dtype, {}));
  before.weak_type = loop.starts[place].weak_type;
  try {
    common_dtype({&before, &next});
  } catch (const Mistake&) {
    throw Mistake(change, "a loop keeps each value's element type; cast one of the two");
  }
  const Value value = tensor(context, next, carried.type.dtype);
  if (value.rank() == carried.type.rank()) return value;
  if (next.kind == Operand::Kind::number) return ops::full(context.builder, carried.type.shape, value);
  if (loop.starts[place].initial.kind != Operand::Kind::number || carried.type.rank() != 0) {
    throw Error(change, "a loop keeps each value's number of axes; give it its full shape before the loop");
  }
  loop.retry = true;  // As in `total = 0` followed by `total = total + row`.
  return value;
}

Values loop_body(Context& context, Loop& loop) {
  const Statement& statement = loop.statement;
  const Scope::Layer layer(context.frame->scope);
  bind_carried(context, loop);
  context.frame->scope.set(kLeft, Operand::of_flag(false));
  context.frame->scope.set(kJumped, Operand::of_flag(false));
  if (statement.kind == Statement::Kind::count)
    context.frame->scope.set(statement.targets[0].name(), *context.frame->scope.find(kCounter));
  {
    const Override carried(context.frame->carried, &statement.needed);
    const Override counters(context.counters, context.counters);
    if (loop.counts) context.counters.emplace(context.frame->scope.find(kCounter)->tensor, *loop.counts);
    run(context, statement.bodies[0].statements, {statement.needed});
  }
  context.move_to(statement.position);
  Values results;
  for (std::size_t place = 0; place < loop.carried.size(); ++place) results.push_back(next_value(context, loop, place));

  // Where the body is sure to run, a name that it always assigns needs no value before: any will do to start with.
  for (const std::string& name : std::exchange(loop.late, {})) {
    const Operand* last = context.frame->scope.find(name);
    if (!loop.runs || last == nullptr || !last->is_numeric()) continue;
    results.push_back(tensor(context, *last));
    loop.carry({name, {results.back().dtype()}}, {Operand::of(Number())});
    loop.retry = true;
  }
  return results;
}

// Gives stand-ins to the axes that the body changes, with the names and bounds that types declare for them.
bool find_growth(Context& context, Loop& loop, const Block& body) {
  const InnerSizes inner = loop.inner_sizes(body);
  const bool found = loop.find_growth(body);
  for (auto next = body.results.begin(); Carried & carried : loop.carried) {
    // It starts as one number, which fills the shape that the body gives, as far as that is known outside.
    if (Shape shape = next++->shape(); shape.size() != carried.type.shape.size()) {
      std::ranges::replace_if(shape, [&](const Dim& size) { return inner.appear_in(size); }, 1);
      carried.type.shape = carried.initial_shape = shape;
    }
  }
  for (Loop::Growth& growth : loop.growths) {
    for (const auto& [place, axis] : growth.axes) {
      const auto declared = context.frame->declared.find(loop.carried[place].name);
      if (declared == context.frame->declared.end() ||
          declared->second->shape.size() != loop.carried[place].type.rank())
        continue;
      const std::optional<AxisName> named = axis_name(context, declared->second->shape[axis]);
      if (!named || context.frame->fixed_sizes.contains(named->name)) continue;
      if (!named->name.empty()) growth.name = named->name;
      if (named->high) growth.declared_bound = named->high;
    }
  }
  return found;
}

Values initial_values(Context& context, const Loop& loop) {
  Values initial;
  for (const Carried& carried : loop.carried) {
    const Value value = tensor(context, loop.starts[initial.size()].initial, carried.type.dtype);
    initial.push_back(value.rank() == carried.type.rank() ? value
                                                          : ops::full(context.builder, carried.initial_shape, value));
  }
  return initial;
}

bool bound_growth(Context& context, Loop& loop, const Block& test, const Block& body) {
  if (std::ranges::all_of(loop.growths, &Loop::Growth::is_bounded)) return false;
  const Block start = context.within({}, [&] { return initial_values(context, loop); });
  loop.bound_growth(body, loop.statement.kind == Statement::Kind::repeat
                              ? count_trips(start.results, test, body, context.counters)
                              : Trips{loop.most_trips});
  for (const Loop::Growth& growth : loop.growths) context.declared_sizes.stems.insert(growth.name);
  return true;
}

// One attempt. False if it found types to change.
bool build_loop(Context& context, Loop& loop) {
  const Statement& statement = loop.statement;
  for (std::size_t i = 0; i < loop.starts.size(); ++i) {
    if (loop.starts[i].owns_weak_type) loop.carried[i].type.dtype = loop.starts[i].weak_type->dtype;
  }
  loop.retry = false;
  Block goes_on = context.within({}, [&] {
    const Scope::Layer layer(context.frame->scope);
    context.move_to(statement.position);
    bind_carried(context, loop);
    const auto test = [&] { return loop_test(context, loop); };
    if (!can_leave(statement.bodies[0].statements)) return Values{tensor(context, test())};
    const Operand stays = apply(context, "logical_not", {*context.frame->scope.find(kLeft)});
    const bool guarded = statement.kind == Statement::Kind::repeat && needs_guard(statement.values[0]);
    return Values{tensor(context, logical(context, "and", stays, guarded, test))};
  });
  Block body = context.within({}, [&] { return loop_body(context, loop); });
  if (find_growth(context, loop, body) || loop.retry || bound_growth(context, loop, goes_on, body)) return false;

  const Values outputs = context.builder.while_loop(initial_values(context, loop), std::move(goes_on), std::move(body));
  const std::string place = brief(context.builder.location());
  for (const std::string& name : statement.assigned) {
    const bool is_variable = context.frame->scope.find(name) == nullptr && context.frame->unit.variables.contains(name);
    if (name.starts_with(kHiddenMark) || is_variable) continue;
    context.frame->scope.set(name, Operand::unusable(fmt::format("may have no value after the loop at {}", place)));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Carried& carried = loop.carried[i];
    if (carried.name.starts_with(kHiddenMark)) continue;
    Operand result = Operand::of(outputs[i]);
    if (!loop.starts[i].owns_weak_type) result.weak_type = loop.starts[i].weak_type;
    context.builder.label(outputs[i], carried.name);
    context.frame->scope.set(carried.name, std::move(result));
  }
  return true;
}

}  // namespace

void loop_statement(Context& context, const Statement& statement) {
  Loop loop{ops::LoopBuilder(context.builder), statement};
  if (statement.kind == Statement::Kind::count) {
    if (!start_counter(context, loop)) return;
  } else {
    std::optional<bool> first_test;
    context.within({}, [&] {
      const Scope::Layer layer(context.frame->scope);
      first_test = condition(context, statement.values[0]).known_flag();
      return Values();
    });
    if (first_test == false && !needs_guard(statement.values[0])) return;
    loop.runs = first_test == true;
  }
  context.move_to(statement.position);
  if (can_leave(statement.bodies[0].statements)) loop.carry({kLeft, {DType::boolean}}, {Operand::of_flag(false)});
  for (const std::string& name : statement.needed) {
    const Operand* before = context.frame->scope.find(name);
    if (before == nullptr) before = context.frame->scope.find(size_key(name));
    if (before == nullptr || before->kind == Operand::Kind::unusable) {
      if (!context.frame->unit.variables.contains(name)) loop.late.insert(name);
      continue;
    }
    if (!before->is_numeric()) {
      throw Mistake(fmt::format("'{}' is {}, but a loop can only change tensors", name, describe(*before)));
    }
    Start start{*before, before->weak_type};
    Type type{before->suggested_dtype()};
    if (!before->is_literal()) {
      start.initial = Operand::of(tensor(context, *before));
      type = start.initial.tensor.type();
    } else {
      type.shape = literal_array(*before, type.dtype).type().shape;
      start.owns_weak_type = type.dtype != DType::boolean;
      // An empty list says nothing of its elements, so it may become any type.
      if (element_count(type.shape) == Dim(0)) type.dtype = DType::i64;
      if (start.owns_weak_type) start.weak_type = std::make_shared<WeakType>(WeakType{type.dtype});
    }
    loop.carry({name, type}, std::move(start));
  }

  const std::size_t earlier_warnings = context.reading.warnings.size();
  for (;;) {
    try {
      if (build_loop(context, loop)) return;
    } catch (const Retyped& retyped) {
      const auto owns = [&](const Start& each) {
        return each.owns_weak_type && each.weak_type.get() == retyped.weak_type;
      };
      if (std::ranges::none_of(loop.starts, owns)) throw;
    }
    context.reading.warnings.resize(earlier_warnings);
  }
}

}  // namespace ingot::text
