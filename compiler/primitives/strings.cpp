// Functions of strings. None has a derivative.
#include "compiler/primitives/family.h"
#include "compiler/strings/functions.h"
#include "compiler/strings/pattern.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

Types infer_strings(const Node& node) {
  using Extent = strings::StringFunction::Extent;
  const auto [name, pattern, settings, size] = node.as<op::Strings>();
  const strings::StringFunction& function = strings::string_function(name);
  expect_inputs(node, function.inputs.size());
  if (std::ssize(settings) != function.settings)
    fail("{} takes {} settings, not {}", name, function.settings, settings.size());
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value input = node.inputs[i];
    if (input.dtype() != function.inputs[i])
      fail("{} takes {}, not {}", name, name_of(function.inputs[i]), to_string(input.type()));
    if (i + function.constants < node.inputs.size()) {
      if (input.shape() != node.inputs[0].shape())
        fail_on_shape("{} cannot mix {} and {}", name, to_string(node.inputs[0].type()), to_string(input.type()));
    } else if (input.constant() == nullptr) {
      fail("the tables of {} must be constants", name);
    }
  }
  if (function.has_pattern) strings::compile_pattern(pattern, name != "replace");
  Shape shape = function.extent == Extent::listed ? Shape() : node.inputs[0].shape();
  if (function.extent != Extent::same) shape.push_back(max(size, 0));
  return {{function.result, shape}};
}

}  // namespace

std::vector<Primitive> string_functions() {
  return {define<op::Strings>("string_function", Trait::library, infer_strings, strings::evaluate_strings)};
}

}  // namespace ingot::primitives
