// `if`, `while` and `kernel` with their regions written out, as JSON graphs and printed IR have them.
#include <algorithm>

#include "compiler/ir/primitive.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {
namespace {

// The element type that a region declares for a loop's input, which a bare literal then takes.
std::optional<DType> declared_dtype(const Statement& statement, std::size_t place) {
  for (const Body& region : statement.bodies) {
    if (place < region.parameters.size() && region.parameters[place].type) return region.parameters[place].type->dtype;
  }
  return {};
}

Block written_region(Context& context, const Body& region, const std::vector<Type>& parameter_types) {
  if (region.parameters.size() != parameter_types.size()) {
    context.refuse(region.position, fmt::format("the region '{}' must take {} inputs, not {}", region.name,
                                                parameter_types.size(), region.parameters.size()));
  }
  return context.within({}, [&] {
    const Scope::Layer layer(context.frame->scope);
    const Override<const Names*> outside_loops(context.frame->carried, nullptr);
    context.move_to(region.position);
    for (std::size_t i = 0; i < parameter_types.size(); ++i) {
      const std::string& name = region.parameters[i].name();
      context.frame->scope.set(name, Operand::of(context.builder.parameter(name, parameter_types[i])));
    }
    run(context, region.statements, {Names()});
    Values results;
    if (!region.results) return results;
    for (const Expression& result : *region.results) results.push_back(tensor(context, evaluate(context, result)));
    return results;
  });
}

std::vector<Block> written_branches(Context& context, const Body& first, const Body& second) {
  std::vector<Block> regions(2);
  std::optional<ShapeError> failure;
  int failed = 0;
  for (int side = 0; side < 2; ++side) {
    try {
      context.placing_errors([&] { regions[side] = written_region(context, side == 0 ? first : second, {}); });
    } catch (const ShapeError& error) {
      if (failure) throw ShapeError(*failure);
      failure = error;
      failed = side;
    }
  }
  if (failure) regions[failed] = failing_branch(context, *failure, &regions[1 - failed]);
  return regions;
}

// A parameter has the type that the first region to give one declares, or else that of its initial value.
std::vector<Type> carried_types(Context& context, const Statement& statement, const Values& inputs) {
  std::vector<Type> types;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Type& type = types.emplace_back(inputs[i].type());
    for (const Body& region : statement.bodies) {
      if (i >= region.parameters.size() || !region.parameters[i].type) continue;
      type = {region.parameters[i].type->dtype};
      for (const Expression& axis : region.parameters[i].type->shape)
        type.shape.push_back(introduce_size(context, axis));
      break;
    }
  }
  return types;
}

// An axis that the body changes, and that no region declares, gets a size of its own. The bound on that comes from an
// output's type or from --dim.
std::vector<Block> written_loop(Context& context, const Body& condition, const Body& body, std::vector<Type> types) {
  std::set<std::pair<std::size_t, int>> opened;
  const std::size_t earlier_warnings = context.reading.warnings.size();
  const Location location = context.builder.location();
  for (;;) {
    std::vector<Block> regions;
    regions.push_back(written_region(context, condition, types));
    regions.push_back(written_region(context, body, types));
    context.builder.set_location(location);
    const Values& results = regions[1].results;
    const std::size_t opened_before = opened.size();
    for (std::size_t i = 0; i < std::min(types.size(), results.size()); ++i) {
      if (condition.parameters[i].type || body.parameters[i].type || results[i].rank() != types[i].rank()) continue;
      for (int axis = 0; axis < types[i].rank(); ++axis) {
        if (results[i].shape()[axis] == types[i].shape[axis] || !opened.emplace(i, axis).second) continue;
        types[i].shape[axis] =
            context.builder.new_size(fmt::format("{}_{}", body.parameters[i].name(), axis), std::nullopt);
      }
    }
    if (opened.size() == opened_before) return regions;
    context.reading.warnings.resize(earlier_warnings);
  }
}

}  // namespace

void nested_statement(Context& context, const Statement& statement) {
  const Expression& call = statement.values[0];
  const Op op = call.text == "if" ? Op::if_ : call.text == "while" ? Op::while_ : Op::kernel;
  const Primitive& definition = primitive(op);
  Values inputs;
  Attributes attributes;
  const Expression* shapes = nullptr;
  for (const Expression& argument : call.operands) {
    context.move_to(argument.position);
    if (argument.kind != Expression::Kind::keyword) {
      inputs.push_back(tensor(context, evaluate(context, argument), declared_dtype(statement, inputs.size())));
    } else if (op == Op::if_ && argument.text == "shapes") {
      shapes = argument.operands.data();
    } else if (op == Op::kernel && argument.text == "stage") {
      attributes.set(argument.text,
                     attribute(context, evaluate(context, argument.operands[0]), Parameter::Kind::text, argument.text));
    } else {
      context.refuse(argument.position, fmt::format("{} has no argument '{}'", call.text, argument.text));
    }
  }

  context.move_to(call.position);
  const std::vector<Type> types = op == Op::while_ ? carried_types(context, statement, inputs) : std::vector<Type>();
  std::string expected;
  for (const std::string_view name : definition.regions)
    expected += fmt::format("{}'{}'", expected.empty() ? "" : " and ", name);
  std::vector<const Body*> bodies;
  for (const std::string_view name : definition.regions) {
    const auto region = std::find_if(statement.bodies.begin(), statement.bodies.end(),
                                     [&](const Body& body) { return body.name == name; });
    if (region == statement.bodies.end() || statement.bodies.size() != definition.regions.size()) {
      context.refuse(call.position, fmt::format("{} needs exactly the regions {}", call.text, expected));
    }
    bodies.push_back(&*region);
  }
  std::vector<Block> regions;
  if (op == Op::if_) {
    regions = written_branches(context, *bodies[0], *bodies[1]);
  } else if (op == Op::while_) {
    regions = written_loop(context, *bodies[0], *bodies[1], types);
  } else {
    regions.push_back(written_region(context, *bodies[0], {}));
  }

  context.move_to(call.position);
  if (shapes != nullptr) {
    const auto items = [&](const Expression& list) -> const std::vector<Expression>& {
      if (list.kind != Expression::Kind::list)
        context.refuse(list.position, "shapes is a list that holds each result's shape");
      return list.operands;
    };
    std::vector<Shape> declared;
    for (const Expression& written : items(*shapes)) {
      Shape& shape = declared.emplace_back();
      for (const Expression& axis : items(written)) shape.push_back(introduce_size(context, axis));
    }
    attributes.set("shapes", declared);
  }
  const Values outputs = op == Op::if_ && shapes == nullptr && inputs.size() == 1
                             ? context.builder.if_else(inputs[0], std::move(regions[0]), std::move(regions[1]))
                             : context.builder.add_node(op, inputs, attributes, std::move(regions));
  assign_all(context, statement, Operand::of_results(outputs));
}

}  // namespace ingot::text
