// What an expression stands for while a graph is built. Literals, sizes and lists become nodes only when something
// needs them as tensors, which is how a literal can take its neighbour's type and a size can stay symbolic.
#pragma once

#include "compiler/ir/graph.h"
#include "frontend/language/text/syntax.h"

namespace ingot::text {

// The element type of a loop's value that began as a bare literal. The first neighbour that it meets decides it.
struct WeakType {
  DType dtype;
  bool settled = false;
};

// Thrown once a WeakType has changed, so that the loop that owns it is built again.
struct Retyped {
  const WeakType* weak_type;
};

struct Operand {
  enum class Kind : std::uint8_t {
    none,
    number,
    size,
    tensor,
    array,
    list,
    shape,    // A list that + joins to another, as in Python.
    results,  // The list that a call with several outputs, or none, gives.
    string,
    dtype,
    unusable,  // A name that has no one value here. `text` says why.
  };

  Kind kind = Kind::none;
  DType dtype = DType::f32;
  Number number;
  Dim size;
  Value tensor;
  std::shared_ptr<const Array> array;
  std::vector<Operand> items;
  std::string text;
  std::shared_ptr<WeakType> weak_type;

  static Operand of(Number number) { return {.kind = Kind::number, .number = number}; }
  static Operand of(Value tensor) { return {.kind = Kind::tensor, .tensor = tensor}; }
  static Operand of(Array array) { return {.kind = Kind::array, .array = std::make_shared<Array>(std::move(array))}; }
  static Operand of_size(Dim size) { return {.kind = Kind::size, .size = std::move(size)}; }
  static Operand of_flag(bool flag) { return of(Number::of_flag(flag)); }
  static Operand of_results(const Values& values);  // One value stands for itself.
  static Operand unusable(std::string reason) { return {.kind = Kind::unusable, .text = std::move(reason)}; }

  bool is_list() const { return kind == Kind::list || kind == Kind::shape || kind == Kind::results; }
  bool is_weakly_typed() const { return weak_type && !weak_type->settled; }
  bool is_literal() const;  // A number or a string, or lists of nothing else.
  bool is_numeric() const;  // It can become a tensor.
  int rank() const;
  std::optional<DType> own_dtype() const;  // Nothing for a literal.
  DType suggested_dtype() const;           // Its own, or what its literals suggest.
  std::optional<Dim> known_size() const;   // If it is an integer scalar that follows from sizes alone.
  std::optional<bool> known_flag() const;
};

bool same(const Operand& a, const Operand& b);
std::string describe(const Operand& operand);  // For messages: "f32[3]", "the number 2", "a string".

// The element type that these operands share. Throws a Mistake if they mix two, or if a literal cannot take it.
DType common_dtype(const std::vector<const Operand*>& operands);
// If the operand's type is still weak_type and can become `dtype`, changes it and throws Retyped.
void adapt(const Operand& operand, DType dtype);

// A literal as an array of its own shape.
Array literal_array(const Operand& literal, DType dtype);
// The same straight from the syntax, which suits large constants. Nothing if it holds anything but literals.
std::optional<Array> literal_array(const Source& source, const Expression& literal, DType dtype);

// The names in view. Leaving a block undoes what it assigned, at a cost that does not depend on how many there are.
class Scope {
 public:
  const Operand* find(const std::string& name) const;
  void set(const std::string& name, Operand operand);
  const std::unordered_map<std::string, Operand>& entries() const { return entries_; }

  class Layer {
   public:
    explicit Layer(Scope& scope) : scope_(scope), start_(scope.history_.size()) { ++scope_.layers_; }
    Layer(const Layer&) = delete;
    Layer& operator=(const Layer&) = delete;
    ~Layer();

    std::map<std::string, Operand> changes() const;

   private:
    Scope& scope_;
    std::size_t start_;
  };

 private:
  std::unordered_map<std::string, Operand> entries_;
  std::vector<std::pair<std::string, std::optional<Operand>>> history_;
  int layers_ = 0;
};

}  // namespace ingot::text
