#include "codegen/target/schedules.h"

#include "compiler/ir/primitive.h"

namespace ingot {

std::string subject_of(const Node& contraction) {
  // The names of open sizes depend on what else was read.
  const auto type_of = [](Value value) {
    const auto size = [](const Dim& each) { return each.is_constant() ? to_string(each) : "?"; };
    return fmt::format("{}[{}]", name_of(value.dtype()), join(mapped(value.shape(), size)));
  };
  std::string subject = fmt::format("{} by {} to {}", type_of(contraction.inputs[0]), type_of(contraction.inputs[1]),
                                    type_of(contraction.output()));
  if (contraction.op != Op::conv) return subject;
  const auto conv = contraction.as<op::Conv>();
  return subject + fmt::format(", strides {}, dilations {}", to_string(conv.strides), to_string(conv.dilations));
}

}  // namespace ingot
