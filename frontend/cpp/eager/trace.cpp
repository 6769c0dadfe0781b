#include "frontend/cpp/eager/trace.h"

#include <algorithm>
#include <atomic>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/last_axis.h"
#include "compiler/ir/primitive.h"
#include "compiler/ops/random.h"
#include "compiler/passes/passes.h"
#include "frontend/common/command_line.h"
#include "frontend/cpp/eager/tape.h"

namespace ingot::v1 {
namespace detail {
namespace {

std::atomic<std::uint64_t> regions_opened;

// Any variable that is not for random numbers belongs to the operation alone.
void declare_variables(Module& module) {
  for_each_node(module.graphs[0].body, [&](const Node& node) {
    if (node.op != Op::read && node.op != Op::write) return;
    const Type& type = (node.op == Op::read ? node.output() : node.inputs[0]).type();
    const std::string& name = node.variable();
    if (module.find_variable(name) == nullptr)
      module.variables.push_back({name, Array(type.dtype, evaluate(type.shape))});
  });
}

Value typed_as(const Tensor& tensor, Value value) { return marked(value, type_of(tensor).last_axis); }

Tensors compute(std::string_view name, const Recipe& recipe, const Tensors& inputs, const Draws* replayed) {
  // Constants let an operator see its arguments. What needs a gradient is a parameter, as it will be going backwards.
  Builder builder;
  Values values;
  std::vector<Array> arguments;
  for (const Tensor& input : inputs) {
    if (!input.has_value()) {
      values.emplace_back();
    } else if (input.requires_grad()) {
      values.push_back(builder.parameter("", type_of(input)));
      arguments.push_back(array_of(input));
    } else {
      values.push_back(typed_as(input, builder.constant(array_of(input))));
    }
  }
  const Values results = recipe(builder, values);
  Module module;
  module.graphs.push_back(builder.finish(results, std::vector<std::string>(results.size())));
  if (replayed != nullptr) module.graphs[0] = prune(std::move(module.graphs[0]), {});
  declare_variables(module);

  std::unique_lock lock(variables_mutex(), std::defer_lock);
  Draws draws = replayed != nullptr ? *replayed : Draws();
  for (core::Variable& variable : module.variables) {
    if (!ops::is_random_variable(variable.name)) continue;
    if (!lock && replayed == nullptr) lock.lock();
    variable.initial =
        replayed != nullptr ? draws.at(variable.name) : draws[variable.name] = random_cell(variable)->get();
  }
  Interpreter interpreter(module);
  if (replayed != nullptr) interpreter.print = [](std::string_view) {};
  const std::vector<Array> outputs = interpreter.run(module.graphs[0], arguments);
  for (const core::Variable& variable : module.variables) {
    if (lock && draws.contains(variable.name)) random_cell(variable)->set(interpreter.variables.at(variable.name));
  }
  return with_marks(record(name, recipe, inputs, outputs, std::move(draws)), module.graphs[0].body.results);
}

}  // namespace

Tensors run(std::string_view name, const Recipe& recipe, const Tensors& inputs, const Draws* replayed) {
  Trace* trace = Trace::current();
  if (trace == nullptr) return compute(name, recipe, inputs, replayed);
  const Values values = mapped(inputs, [&](const Tensor& input) {
    return input.is_traced() || input.has_value() ? trace->value(input) : Value();
  });
  Tensors results;
  for (const Value result : recipe(trace->builder, values)) {
    const bool stops = !is_recording() && is_float(result.dtype()) && !inputs.empty();
    results.push_back(trace->tensor(stops ? trace->builder.map(Fn::stop_gradient, {result}) : result));
  }
  return results;
}

void Carrying::add(Tensor* tensor) {
  if (std::ranges::count(tensors, tensor) > 0) return;
  tensors.push_back(tensor);
  before.push_back(Access::pointer(*tensor));
}

void Carrying::restore() const {
  for (std::size_t i = 0; i < tensors.size(); ++i) Access::set(*tensors[i], before[i]);
}

Trace::Trace(const std::string& graph, SizeRanges ranges, Bindings& bindings)
    : builder(graph, std::move(ranges)),
      bindings(bindings),
      outer_(std::exchange(current(), this)),
      was_recording_(std::exchange(is_recording(), true)) {
  builder.variables = &bindings.variables;
  open(nullptr);
}

Trace::~Trace() {
  close();
  current() = outer_;
  is_recording() = was_recording_;
}

Trace*& Trace::current() {
  thread_local Trace* trace = nullptr;
  return trace;
}

std::uint64_t Trace::now() { return regions_opened.load(std::memory_order_relaxed); }

void Trace::open(Carrying* carrying) {
  regions_.push_back(std::make_shared<Region>(Region{++regions_opened, carrying, this}));
}

void Trace::close() {
  if (const Carrying* carrying = regions_.back()->carrying) carrying->restore();
  regions_.back()->is_open = false;
  regions_.pop_back();
}

Value Trace::value(const Tensor& tensor) {
  const Value result = unchecked_value(tensor);
  const Traced* traced = Access::data(tensor).traced.get();
  if (traced == nullptr || !traced->present || (traced->checked_in && traced->checked_in->is_open)) return result;
  builder.add_node(op::Assert{"a tensor is used that was given no value"}, {traced->present});
  traced->checked_in = regions_.back();
  return result;
}

Value Trace::unchecked_value(const Tensor& tensor) {
  const Data& data = Access::data(tensor);
  if (data.array) {
    host.note_read(Access::pointer(tensor));
    if (!data.gradient) return typed_as(tensor, builder.constant(*data.array));
    std::shared_ptr<Cell>& cell = on_tape_[Access::pointer(tensor)];
    if (!cell) cell = std::make_shared<Cell>("captured", *data.array, false, data.gradient);
    return typed_as(tensor, read(cell));
  }
  if (data.traced->region->is_open && data.traced->region->trace == this) return data.traced->value;
  throw core::Error(
      fmt::format("the traced tensor {} is used outside the branch, loop or function that made it", to_string(tensor)),
      "return it from there, or keep it in an ingot::Variable");
}

Value Trace::read(const std::shared_ptr<Cell>& cell) {
  return builder.add(op::Read{bindings.name_of(cell), cell->type.dtype, cell->type.shape});
}

Tensor Trace::tensor(Value value, Value present) {
  const std::string node = value.node() != nullptr ? operator_name(*value.node())
                           : value.name().empty()  ? "carried"
                                                   : "input " + value.name();
  const Content content = std::make_shared<Data>(
      Data{{}, std::make_unique<Traced>(Traced{value, regions_.back(), value.type(), node, present})});
  if (depth() == 0) outermost_.push_back(content);
  return Access::tensor(content);
}

void Trace::refuse_kept_draws(const core::Graph& graph) const {
  ValueSet drawn;
  for (const auto& node : graph.body.nodes) {
    const bool draws = node->op == Op::read && ops::is_random_variable(node->variable());
    if (!draws && std::ranges::none_of(node->inputs, [&](Value input) { return drawn.contains(input); })) continue;
    for (const Value output : node->outputs) drawn.insert(output);
  }
  for (const std::weak_ptr<const Data>& made : outermost_) {
    const Content kept = made.lock();
    if (!kept || !drawn.contains(kept->traced->value)) continue;
    throw core::Error("a random tensor outlives the traced function, and the graph would draw it again on every call",
                      "give a static tensor its value while an ingot::Eagerly lives",
                      kept->traced->value.node()->location);
  }
}

Block Trace::region(Carrying* carrying, const std::function<Values()>& build) {
  open(carrying);
  const std::shared_ptr<void> closer(nullptr, [this](void*) { close(); });
  try {
    return builder.region(build);
  } catch (...) {
    if (carrying != nullptr && carrying->grows && !escaped) escaped = std::current_exception();
    throw;
  }
}

void Trace::require_assignable(Tensor& tensor, const Tensor& value) {
  if (Access::born(tensor) < regions_.front()->opened) host.note_assignment(tensor, value);
  const Region& innermost = *regions_.back();
  if (depth() == 0 || Access::born(tensor) >= innermost.opened) return;
  Carrying* carrying = innermost.carrying;
  if (carrying != nullptr && carrying->grows) return carrying->add(&tensor);
  if (carrying != nullptr && std::ranges::count(carrying->tensors, &tensor) > 0) return;
  throw core::Error("a tensor from outside is assigned in a traced branch or loop that does not carry it",
                    "return the new value from ingot::cond or ingot::while_loop, or keep it in an ingot::Variable");
}

std::string as_member(const Setting& setting) {
  if (setting.option == Option::graph || setting.option == Option::trainable)
    return fmt::format("ModelOptions::{}", name_of(setting.option));
  if (setting.option != Option::dim) return "the command line's " + as_flag(setting);
  const auto& [option, name, range] = setting;
  const std::size_t dots = range.find("..");
  return range.empty() ? "bounds" + (name.empty() ? "" : " for " + name)
                       : fmt::format("bounds = {{{{{:?}, {{{}, {}}}}}}}", name, range.substr(0, dots),
                                     range.substr(dots == std::string::npos ? 0 : dots + 2));
}

Location traced_location() { return Trace::current() != nullptr ? Trace::current()->builder.location() : nullptr; }

}  // namespace detail

bool is_tracing() { return detail::Trace::current() != nullptr; }

Eagerly::Eagerly() : trace_(std::exchange(detail::Trace::current(), nullptr)) {}
Eagerly::~Eagerly() { detail::Trace::current() = static_cast<detail::Trace*>(trace_); }

}  // namespace ingot::v1
