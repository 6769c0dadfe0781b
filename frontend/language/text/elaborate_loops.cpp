// `while` and `for`. The body is built on a guess at the carried types, and again until it gives back what it took.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "frontend/language/text/loop.h"

namespace ingot::text {
namespace {

using Kind = Statement::Kind;

// Whether a `break` belongs to the loop that has these statements.
bool can_leave(const std::vector<Statement>& statements) {
  return std::any_of(statements.begin(), statements.end(), [](const Statement& statement) {
    if (statement.kind != Kind::branch) return statement.kind == Kind::leave;
    return can_leave(statement.bodies[0].statements) || can_leave(statement.bodies[1].statements);
  });
}

std::string shown_name(const Statement& loop, const std::string& name) {
  return name == kCounter ? loop.targets[0].name() : name == kLeft ? "done" : name;
}

}  // namespace

// Evaluates the range, once. False if the loop is known never to run.
bool Elaborator::start_counter(Loop& loop) {
  std::vector<Operand> bounds;
  bounds.reserve(3);
  for (const Expression& value : loop.statement.values) bounds.push_back(evaluate(value));
  move_to(loop.statement.position);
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
  for (const Operand& bound : bounds) values.push_back(builder_.cast(tensor(bound, dtype), dtype));
  loop.stop = values[1];
  loop.step = values[2];
  const auto first = interval_of(values[0], counters_), last = interval_of(values[1], counters_);
  if (first && last && loop.known_step && modest(step)) {
    const std::int64_t stride = *loop.known_step;
    loop.counts = stride > 0 ? ops::Interval{first->low, last->high - 1} : ops::Interval{last->low + 1, first->high};
    const Dim later_trips = floor_divide(loop.counts->high - loop.counts->low, std::abs(stride));
    loop.most_trips = max(ceil_divide(loop.counts->high - loop.counts->low + 1, std::abs(stride)), 0);
    if (stride > 1 && first->low == first->high) loop.counts->high = first->low + later_trips * stride;
  }
  if (!loop.known_step) {
    const Operand moves = binary("!=", Operand::of(loop.step), Operand::of(Number()));
    builder_.add_node(Op::assert_, {tensor(moves)}, {{"message", "the step of a range is 0"}});
  }
  loop.carried.push_back({kCounter, Operand::of(values[0]), values[0].type()});
  return true;
}

Operand Elaborator::loop_test(const Loop& loop) {
  if (loop.statement.kind == Kind::repeat) return condition(loop.statement.values[0]);
  const Value counter = frame_->scope.find(kCounter)->tensor;
  if (loop.known_step)
    return Operand::of(builder_.map(*loop.known_step > 0 ? "less" : "greater", {counter, loop.stop}));
  const Value rising = builder_.map("greater", {loop.step, builder_.scalar(counter.dtype(), 0)});
  return Operand::of(builder_.map(
      "where", {rising, builder_.map("less", {counter, loop.stop}), builder_.map("greater", {counter, loop.stop})}));
}

Value Elaborator::next_count(const Loop& loop, Value counter) {
  const Value next = builder_.map("add", {counter, loop.step});
  const bool single_step = loop.known_step == 1 || loop.known_step == -1;
  if (single_step || (!loop.may_wrap && counter.dtype() == DType::i64)) return next;
  // A longer step could wrap past the end of the type, and the loop would start over.
  const Value rising = builder_.map("greater", {loop.step, builder_.scalar(counter.dtype(), 0)});
  const Value advanced = builder_.map("equal", {rising, builder_.map("greater", {next, counter})});
  return builder_.map("where", {advanced, next, loop.stop});
}

void Elaborator::bind_carried(const Loop& loop) {
  for (const Carried& carried : loop.carried) {
    Operand parameter = Operand::of(builder_.parameter(shown_name(loop.statement, carried.name), carried.type));
    parameter.pliable = carried.pliable;
    frame_->scope.set(carried.name, std::move(parameter));
  }
}

Value Elaborator::next_value(Loop& loop, std::size_t place) {
  Carried& carried = loop.carried[place];
  if (carried.name == kCounter) return next_count(loop, frame_->scope.find(kCounter)->tensor);
  const Operand next = look_up({Expression::Kind::name, loop.statement.position, carried.name});
  const std::string change = fmt::format("'{}' is {} before the loop, but {} after its body", carried.name,
                                         to_string(Type{carried.type.dtype, carried.initial_shape}), describe(next));
  Operand before = Operand::of(Array(carried.type.dtype, {}));
  before.pliable = carried.pliable;
  try {
    common_dtype({&before, &next});
  } catch (const Mistake&) {
    throw Mistake(change, "a loop keeps each value's element type; cast one of the two");
  }
  const Value value = tensor(next, carried.type.dtype);
  if (value.rank() == carried.type.rank()) return value;
  if (next.kind == Operand::Kind::number) return ops::full(builder_, carried.type.shape, value);
  if (carried.initial.kind != Operand::Kind::number || carried.type.rank() != 0) {
    throw Error(change, "a loop keeps each value's number of axes; give it its full shape before the loop");
  }
  loop.retry = true;  // As in `total = 0` followed by `total = total + row`.
  return value;
}

Values Elaborator::loop_body(Loop& loop) {
  const Statement& statement = loop.statement;
  const Scope::Layer layer(frame_->scope);
  bind_carried(loop);
  frame_->scope.set(kLeft, Operand::of_flag(false));
  frame_->scope.set(kJumped, Operand::of_flag(false));
  if (statement.kind == Kind::count) frame_->scope.set(statement.targets[0].name(), *frame_->scope.find(kCounter));
  {
    const Override carried(frame_->carried, &statement.needed);
    const Override counters(counters_, counters_);
    if (loop.counts) counters_.emplace(frame_->scope.find(kCounter)->tensor, *loop.counts);
    run(statement.bodies[0].statements, {statement.needed});
  }
  move_to(statement.position);
  Values results;
  for (std::size_t place = 0; place < loop.carried.size(); ++place) results.push_back(next_value(loop, place));

  // Where the body is sure to run, a name that it always assigns needs no value before: any will do to start with.
  for (const std::string& name : std::exchange(loop.late, {})) {
    const Operand* last = frame_->scope.find(name);
    if (!loop.runs || last == nullptr || !last->is_numeric()) continue;
    results.push_back(tensor(*last));
    loop.carried.push_back({name, Operand::of(Number()), {results.back().dtype()}});
    loop.retry = true;
  }
  return results;
}

// One attempt. False if it found types to change.
bool Elaborator::build_loop(Loop& loop) {
  const Statement& statement = loop.statement;
  for (Carried& carried : loop.carried) {
    if (carried.owns_pliable) carried.type.dtype = carried.pliable->dtype;
  }
  loop.retry = false;
  std::vector<Block> regions;
  regions.push_back(within({}, [&] {
    const Scope::Layer layer(frame_->scope);
    move_to(statement.position);
    bind_carried(loop);
    const auto test = [&] { return loop_test(loop); };
    if (!can_leave(statement.bodies[0].statements)) return Values{tensor(test())};
    const Operand goes_on = apply("logical_not", {*frame_->scope.find(kLeft)});
    const bool guarded = statement.kind == Kind::repeat && needs_guard(statement.values[0]);
    return Values{tensor(logical("and", goes_on, guarded, test))};
  }));
  regions.push_back(within({}, [&] { return loop_body(loop); }));
  if (find_growth(loop, regions[1]) || loop.retry) return false;
  if (statement.kind == Kind::repeat && !loop.growths.empty()) read_condition(loop, regions[0], regions[1]);
  if (bound_growth(loop, regions[1])) return false;

  Values initial;
  for (const Carried& carried : loop.carried) {
    const Value value = tensor(carried.initial, carried.type.dtype);
    initial.push_back(value.rank() == carried.type.rank() ? value : ops::full(builder_, carried.initial_shape, value));
  }
  const Values outputs = builder_.add_node(Op::while_, initial, {}, std::move(regions));
  const std::string place = brief(builder_.location());
  for (const std::string& name : statement.assigned) {
    const bool is_variable = frame_->scope.find(name) == nullptr && frame_->unit.variables.contains(name);
    if (name.starts_with(kHiddenMark) || is_variable) continue;
    frame_->scope.set(name, Operand::unusable(fmt::format("may have no value after the loop at {}", place)));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Carried& carried = loop.carried[i];
    if (carried.name.starts_with(kHiddenMark)) continue;
    Operand result = Operand::of(outputs[i]);
    if (!carried.owns_pliable) result.pliable = carried.pliable;
    builder_.label(outputs[i], carried.name);
    frame_->scope.set(carried.name, std::move(result));
  }
  return true;
}

void Elaborator::loop_statement(const Statement& statement) {
  Loop loop{statement};
  if (statement.kind == Kind::count) {
    if (!start_counter(loop)) return;
  } else {
    std::optional<bool> first_test;
    within({}, [&] {
      const Scope::Layer layer(frame_->scope);
      first_test = condition(statement.values[0]).known_flag();
      return Values();
    });
    if (first_test == false && !needs_guard(statement.values[0])) return;
    loop.runs = first_test == true;
  }
  move_to(statement.position);
  if (can_leave(statement.bodies[0].statements))
    loop.carried.push_back({kLeft, Operand::of_flag(false), {DType::boolean}});
  for (const std::string& name : statement.needed) {
    const Operand* before = frame_->scope.find(name);
    if (before == nullptr) before = frame_->scope.find(size_key(name));
    if (before == nullptr || before->kind == Operand::Kind::unusable) {
      if (!frame_->unit.variables.contains(name)) loop.late.insert(name);
      continue;
    }
    if (!before->is_numeric()) {
      throw Mistake(fmt::format("'{}' is {}, but a loop can only change tensors", name, describe(*before)));
    }
    Carried carried{name, *before, {before->suggested_dtype()}, before->pliable};
    if (!before->is_literal()) {
      carried.initial = Operand::of(tensor(*before));
      carried.type = carried.initial.tensor.type();
    } else {
      carried.type.shape = literal_array(*before, carried.type.dtype).type().shape;
      carried.owns_pliable = carried.type.dtype != DType::boolean;
      // An empty list says nothing of its elements, so it may become any type.
      if (element_count(carried.type.shape) == Dim(0)) carried.type.dtype = DType::i64;
      if (carried.owns_pliable) carried.pliable = std::make_shared<Pliable>(Pliable{carried.type.dtype});
    }
    carried.initial_shape = carried.type.shape;
    loop.carried.push_back(std::move(carried));
  }

  const std::size_t earlier_warnings = reading_.warnings.size();
  for (;;) {
    try {
      if (build_loop(loop)) return;
    } catch (const Retyped& retyped) {
      const auto owns = [&](const Carried& each) { return each.owns_pliable && each.pliable.get() == retyped.pliable; };
      if (std::none_of(loop.carried.begin(), loop.carried.end(), owns)) throw;
    }
    reading_.warnings.resize(earlier_warnings);
  }
}

}  // namespace ingot::text
