// Small tensors as the scalars that they hold. Moving elements is then no work, equal expressions are one, and what is
// known when compiling is folded. A pass counts the steps to decide what runs so, and the back ends write them out.
#pragma once

#include <array>

#include "compiler/ir/graph.h"

namespace ingot {

inline constexpr std::string_view kScalarStage = "scalar";  // Of a kernel that is written so.

class Scalars {
 public:
  using Id = std::size_t;
  using Ids = std::vector<Id>;

  // A number, an element of a tensor in memory, or else a function of earlier steps.
  struct Step {
    DType dtype;
    std::optional<double> number;
    Value source;
    std::int64_t place = 0;
    Fn function = Fn::replace;
    Ids operands;
    bool may_fuse = false;  // A sum in a product or a derivative, which may take a term before that is rounded.
  };

  static bool can_expand(const Node& node);
  void expand(const Node& node);
  void alias(Value value, Value same);

  // Those of a value that has not been expanded are numbers if it is a constant, and otherwise are loaded.
  const Ids& elements(Value value) { return tensor(value).elements; }
  const std::vector<Step>& steps() const { return steps_; }

 private:
  struct Tensor {
    Ids elements;
    bool is_seeded = false;  // It follows from a jacobian_seed, so its zeros make zeros of all that they multiply.
  };
  struct Operand {
    Id id;
    bool is_seeded;
  };

  const Tensor& tensor(Value value);
  Id number(DType dtype, double value);
  Id apply(Fn function, DType dtype, const std::vector<Operand>& operands, bool in_product = false);
  std::optional<Id> shortcut(Fn function, DType dtype, const std::vector<Operand>& operands);
  Ids map(const Node& node);
  Ids reduce(const Node& node);
  Ids dot(const Node& node);
  Ids scatter(const Node& node);
  Ids move(const Node& node);

  std::vector<Step> steps_;
  ValueMap<Tensor> tensors_;
  std::map<std::pair<DType, std::uint64_t>, Id> numbers_;
  std::map<std::tuple<Fn, DType, Ids>, Id> calls_;
};

}  // namespace ingot
