#include "frontend/common/read_options.h"

#include "compiler/ir/last_axis.h"
#include "compiler/support/mapped.h"
#include "frontend/common/derived_inputs.h"

namespace ingot {
namespace {

// What the options say of one input.
struct Given {
  std::optional<Shape> shape;
  std::optional<Array> value;
  std::optional<Array> fill;  // One number, for an input of open size.
};

Dim with_sizes(const Dim& dim, const std::map<std::string, Dim>& sizes) {
  return substitute(dim, [&](const Atom& symbol) -> std::optional<Dim> {
    const auto found = sizes.find(symbol.name);
    if (found == sizes.end()) return {};
    return found->second;
  });
}

Type with_sizes(Type type, const std::map<std::string, Dim>& sizes) {
  for (Dim& dim : type.shape) dim = with_sizes(dim, sizes);
  return type;
}

Message describe_mismatch(const InputDeclaration& input, const Given& given) {
  return fmt::format("input '{}' is {}, but ", input.name, to_string(input.type)) +
         option(given.value ? Option::bind : Option::shape) + " gives it the shape " + to_string(*given.shape);
}

// Gives the symbols of a --shape their --dim ranges, and fills each ? from the declaration.
Shape resolve_shape(Builder& builder, const InputDeclaration& input, Shape shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Atom* symbol = shape[axis].as_symbol();
    if (symbol == nullptr) continue;
    const bool declared = input.rank_known && shape.size() == input.type.shape.size();
    const std::string name = symbol->name;
    if (name == kKeptAxis) {
      shape[axis] = declared ? input.type.shape[axis] : builder.input_size(fmt::format("{}_{}", input.name, axis));
    } else if (declared && input.type.shape[axis].as_symbol() != nullptr) {
      shape[axis] = builder.input_size(name, {input.type.shape[axis].low(), input.type.shape[axis].high()});
    } else {
      shape[axis] = builder.input_size(name);
    }
  }
  return shape;
}

InputDeclaration resized(Builder& builder, InputDeclaration input, const ReadOptions& options) {
  const auto given = options.shapes.find(input.name);
  if (!input.takes_other_sizes || given == options.shapes.end() || std::ssize(given->second) != input.type.rank())
    return input;
  const Shape shape = resolve_shape(builder, input, given->second);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (input.type.shape[axis].is_constant()) input.type.shape[axis] = shape[axis];
  }
  return input;
}

// Records what each of the input's symbols becomes under the given shape.
void learn_sizes(const InputDeclaration& input, const Given& given, std::map<std::string, Dim>& sizes) {
  if (!input.rank_known) return;
  if (given.shape->size() != input.type.shape.size()) {
    throw Error(describe_mismatch(input, given), fmt::format("give {} sizes", input.type.rank()));
  }
  for (int axis = 0; axis < input.type.rank(); ++axis) {
    const Dim& declared = input.type.shape[axis];
    const Dim& size = (*given.shape)[axis];
    if (declared.is_constant() && declared != size) {
      throw Error(describe_mismatch(input, given),
                  fmt::format("axis {} is fixed at {}; only an open size can be set", axis, declared.value()));
    }
    const Atom* symbol = declared.as_symbol();
    if (symbol == nullptr || declared == size) continue;
    if (size.high() < declared.low() || size.low() > declared.high()) {
      throw Error(describe_mismatch(input, given),
                  fmt::format("{} must lie in {}..{}", symbol->name, declared.low(), declared.high()));
    }
    const auto [known, is_new] = sizes.emplace(symbol->name, size);
    if (!is_new && known->second != size) {
      throw Error(describe_mismatch(input, given), fmt::format("{} is already {}; axes of one name have one size",
                                                               symbol->name, to_string(known->second)));
    }
  }
}

void take_stored_sizes(const InputDeclaration& input, const ReadOptions& options, std::map<std::string, Dim>& sizes) {
  for (std::size_t axis = 0; axis < input.stored_shape.size(); ++axis) {
    const Atom* symbol = input.type.shape[axis].as_symbol();
    if (symbol != nullptr && !options.ranges.contains(symbol->name))
      sizes.emplace(symbol->name, input.stored_shape[axis]);
  }
}

void for_each_input(const std::vector<InputDeclaration>& inputs,
                    const std::function<void(const InputDeclaration&, std::size_t)>& visit) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    try {
      visit(inputs[i], i);
    } catch (const Error& error) {
      throw error.at(inputs[i].location);
    }
  }
}

}  // namespace

DeclaredInputs declare_inputs(Builder& builder, const std::vector<InputDeclaration>& declarations,
                              const ReadOptions& options) {
  if (options.on_inputs) options.on_inputs(declarations);
  const auto inputs = mapped(declarations, [&](const auto& input) { return resized(builder, input, options); });
  DeclaredInputs result;
  std::vector<Given> given(inputs.size());

  // Shapes come first, so that a bound literal can fill a size that they fix.
  for_each_input(inputs, [&](const InputDeclaration& input, std::size_t i) {
    const auto shape = options.shapes.find(input.name);
    if (shape == options.shapes.end()) return;
    given[i].shape = resolve_shape(builder, input, shape->second);
    learn_sizes(input, given[i], result.sizes);
  });
  for_each_input(inputs, [&](const InputDeclaration& input, std::size_t i) {
    const auto binding = options.bindings.find(input.name);
    if (binding == options.bindings.end()) return;
    const Type type = given[i].shape ? Type{input.type.dtype, *given[i].shape} : with_sizes(input.type, result.sizes);
    const Array value = binding->second(type);
    if (value.dtype() != type.dtype) {
      throw Error(fmt::format("input '{}' is {}, but ", input.name, to_string(input.type)) + option(Option::bind) +
                      " gives it " + to_string(value.type()),
                  fmt::format("save the array as {}", name_of(type.dtype)));
    }
    if (value.rank() == 0 && !is_static(type.shape)) {
      given[i].fill = value;
      return;
    }
    given[i] = {to_shape(value.shape()), value};
    learn_sizes(input, given[i], result.sizes);
  });

  for_each_input(inputs, [&](const InputDeclaration& input, std::size_t i) {
    if (options.fixed_sizes && !given[i].shape) take_stored_sizes(input, options, result.sizes);
  });

  std::vector<SettledInput> settled;
  for_each_input(inputs, [&](const InputDeclaration& input, std::size_t i) {
    if (!input.rank_known && !given[i].shape) {
      throw Error(fmt::format("the model does not say how many axes input '{}' has", input.name),
                  "give its shape, as in " + option(Option::shape, input.name, "1,3,224,224"));
    }
    Type type = with_sizes(input.type, result.sizes);
    if (!input.rank_known) type = with_sizes(Type{type.dtype, *given[i].shape}, result.sizes);
    settled.push_back({input.name, type, given[i].value.has_value(), given[i].fill});
  });

  const Location outer = builder.location();
  DerivedInputs derived(builder, settled, options);
  std::vector<Shape> shapes;
  for_each_input(inputs, [&](const InputDeclaration& input, std::size_t i) {
    builder.set_location(input.location ? input.location : outer);
    const Value value = given[i].value ? builder.constant(*given[i].value) : derived.declare(settled[i]);
    result.values.push_back(value);
    builder.label(value, input.name);
    shapes.push_back(given[i].value ? settled[i].type.shape : value.shape());
    const bool is_open = value.rank() > 0 && (!input.rank_known || !input.type.shape.back().is_constant());
    if (is_open || input.type.last_axis == LastAxis::open) marked(result.values.back(), LastAxis::open);
  });
  // An axis that is an expression can be compared only now that all its symbols are defined.
  for_each_input(inputs, [&](const InputDeclaration& input, std::size_t i) {
    if (!given[i].shape || !input.rank_known) return;
    for (int axis = 0; axis < input.type.rank(); ++axis) {
      const Dim& declared = input.type.shape[axis];
      const Dim& size = (*given[i].shape)[axis];
      if (declared.as_symbol() != nullptr || declared == size) continue;
      builder.require_equal(shapes[i][axis], size,
                            fmt::format("input '{}' is {}, but is given the shape {}", input.name,
                                        to_string(input.type), to_string(*given[i].shape)));
    }
  });
  builder.set_location(outer);

  for (const InputDeclaration& input : inputs) {
    for (const Dim& dim : input.type.shape) {
      for (const Dim& symbol : symbols_of(dim)) result.sizes.emplace(symbol.as_symbol()->name, symbol);
    }
  }
  for (auto& [name, size] : result.sizes) size = with_sizes(size, derived.lengths());
  return result;
}

}  // namespace ingot
