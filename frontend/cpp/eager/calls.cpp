// Calls of the registry's operators, by name and through C++'s own operators.
#include <algorithm>

#include "compiler/ops/registry.h"
#include "frontend/cpp/eager/literals.h"
#include "frontend/cpp/eager/trace.h"

namespace ingot::v1 {

using namespace detail;

namespace {

using Given = std::vector<std::vector<const Argument*>>;  // For each parameter.

Given match(const Operator& op, std::span<const Argument> arguments) {
  Given given(op.parameters.size());
  std::vector<bool> is_given(given.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (std::holds_alternative<std::monostate>(argument.content)) continue;
    const std::size_t place = argument.keyword.empty() ? i : &op.parameter(argument.keyword) - op.parameters.data();
    if (place >= given.size() || is_given[place]) {
      throw core::Error(place < given.size() ? fmt::format("{} is given '{}' twice", op.name, op.parameters[place].name)
                                             : fmt::format("{} is given too many arguments", op.name),
                        "it is called as " + signature_of(op));
    }
    is_given[place] = true;
    const auto* items = op.parameters[place].kind == Parameter::Kind::tensors
                            ? std::get_if<Argument::List>(&argument.content)
                            : nullptr;
    for (const Argument& item : items != nullptr ? std::span(*items) : std::span(&argument, 1))
      given[place].push_back(&item);
  }
  return given;
}

// That of the inputs which share one. A `dtype` attribute types them if none is a tensor.
core::DType shared_dtype(const Operator& op, const Given& given, const Attributes& attributes) {
  std::vector<const Argument*> shared;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (op.parameters[i].is_input() && op.parameters[i].literal == Parameter::Literal::shared)
      shared.insert(shared.end(), given[i].begin(), given[i].end());
  }
  const core::DType dtype = common_dtype(shared);
  if (!attributes.has("dtype") || std::ranges::any_of(shared, [](const Argument* each) { return has_tensor(*each); }))
    return dtype;
  return op.literal_dtype(dtype, attributes.dtype("dtype"));
}

core::DType literal_dtype(const Parameter& parameter, const Argument& argument, core::DType shared) {
  switch (parameter.literal) {
    case Parameter::Literal::shared:
      return shared;
    case Parameter::Literal::index:
      return core::DType::i64;
    case Parameter::Literal::boolean:
      return core::DType::boolean;
    case Parameter::Literal::precise:
      return core::DType::f64;
    default:
      return common_dtype({&argument});
  }
}

Tensors apply(const Operator& op, std::span<const Argument> arguments) {
  if (op.name == "read" || op.name == "write")
    throw core::Error(fmt::format("{} is not for C++", op.name), "use an ingot::Variable");
  const Given given = match(op, arguments);
  Attributes attributes;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Parameter& parameter = op.parameters[i];
    if (parameter.is_input() || given[i].empty()) continue;
    const std::string name(parameter.name);
    const bool is_array = parameter.kind == Parameter::Kind::array;
    attributes.set(
        name, is_array ? array_of(as_tensor(*given[i][0], common_dtype(given[i]))) : as_attribute(*given[i][0], name));
  }
  const core::DType shared = shared_dtype(op, given, attributes);
  Tensors inputs;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Parameter& parameter = op.parameters[i];
    if (parameter.kind == Parameter::Kind::tensor && given[i].empty()) inputs.emplace_back();
    for (const Argument* argument : parameter.is_input() ? given[i] : Given::value_type())
      inputs.push_back(as_tensor(*argument, literal_dtype(parameter, *argument, shared)));
  }
  if (op.name == "stop_gradient" && !is_tracing() && inputs[0].has_value()) return {inputs[0].detach()};
  const auto recipe = [&op, attributes](Builder& builder, const Values& in) {
    // A seeded draw counts by its place, which an eager one does not have.
    const Location place = builder.location();
    if (attributes.has("seed")) builder.set_location(nullptr);
    Values results = apply_operator(builder, op, in, attributes);
    builder.set_location(place);
    return results;
  };
  return run(op.name, recipe, inputs);
}

}  // namespace

std::vector<Tensor> call_operator(std::string_view name, std::span<const Argument> arguments) {
  return guarded([&] { return apply(operator_named(name), arguments); });
}

Tensor detail::binary(std::string_view symbol, const Operand& a, const Operand& b) {
  struct Meaning {
    std::string_view symbol, function, for_floats = function, for_flags = function;
  };
  static constexpr Meaning kMeanings[] = {
      {"+", "add"},
      {"-", "subtract"},
      {"*", "multiply"},
      {"/", "truncate_divide", "divide"},
      {"%", "fmod"},
      {"&", "bitwise_and", "bitwise_and", "logical_and"},
      {"|", "bitwise_or", "bitwise_or", "logical_or"},
      {"^", "bitwise_xor", "bitwise_xor", "logical_xor"},
      {"<<", "left_shift"},
      {">>", "right_shift"},
      {"==", "equal"},
      {"!=", "not_equal"},
      {"<", "less"},
      {"<=", "less_equal"},
      {">", "greater"},
      {">=", "greater_equal"},
  };
  const Meaning& meaning = *std::ranges::find(kMeanings, symbol, &Meaning::symbol);
  const core::DType dtype = guarded([&] { return common_dtype({&a.argument, &b.argument}); });
  return call(is_float(dtype)                 ? meaning.for_floats
              : dtype == core::DType::boolean ? meaning.for_flags
                                              : meaning.function,
              a.argument, b.argument)[0];
}

}  // namespace ingot::v1
