#include "compiler/ir/last_axis.h"

#include <algorithm>

namespace ingot {
namespace {

bool ends_in_two(const Type& type) { return type.rank() > 0 && type.shape.back() == 2; }

LastAxis strongest(const Values& values) {
  std::optional<LastAxis> found;
  for (const Value value : values) {
    if (ends_in_two(value.type())) found = std::max(found.value_or(LastAxis::open), value.type().last_axis);
  }
  return found.value_or(LastAxis::unknown);
}

// Whether the function of two parts is the two parts of a complex result, given a real factor or condition.
bool is_linear(const Node& map) {
  const Fn function = map.function();
  if (function == Fn::multiply) return !ends_in_two(map.inputs[0].type()) || !ends_in_two(map.inputs[1].type());
  if (function == Fn::cast) return is_float(map.as<op::Cast>().dtype);
  return function == Fn::add || function == Fn::subtract || function == Fn::negative || function == Fn::divide ||
         function == Fn::where || function == Fn::stop_gradient;
}

}  // namespace

LastAxis infer_last_axis(const Node& node, std::size_t output, const Type& type) {
  if (!ends_in_two(type)) return LastAxis::unknown;
  const int last = type.rank() - 1;
  const auto first_input = [&](bool keeps_axis) {
    return keeps_axis ? strongest({node.inputs[0]}) : LastAxis::unknown;
  };
  switch (node.op) {
    case Op::constant:
    case Op::read:
      return LastAxis::pair;
    case Op::map: {
      const LastAxis found = strongest(node.inputs);
      return is_linear(node) ? found : std::min(found, LastAxis::pair);
    }
    case Op::transpose:
      return first_input(node.as<op::Transpose>().axes.back() == last);
    case Op::concat:
      if (node.axis() != last) return strongest(node.inputs);
      return std::ranges::all_of(node.inputs, [](Value x) { return x.node_if(Op::reshape) && x.shape().back() == 1; })
                 ? LastAxis::pair
                 : LastAxis::unknown;
    case Op::gather:
      return first_input(node.axis() + std::ssize(node.inputs) - 1 < node.inputs[0].rank());
    case Op::scatter:
      return strongest({node.inputs[0], node.inputs[1]});
    case Op::reduce:
      return first_input(node.function() == Fn::add);
    case Op::cumulative:
      return first_input(node.function() == Fn::add && node.axis() != last);
    case Op::slice:
      return first_input(node.as<op::Slice>().steps.back() == 1);
    case Op::reshape:
    case Op::broadcast:
    case Op::pad:
    case Op::all_reduce:
      return first_input(true);
    case Op::if_:
      return strongest({node.regions[0].results[output], node.regions[1].results[output]});
    case Op::while_:
      return strongest({node.inputs[output], node.regions[1].results[output]});
    default:
      return LastAxis::unknown;
  }
}

}  // namespace ingot
