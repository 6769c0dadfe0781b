// What stands behind a public Tensor, and the way across the library's boundary.
#pragma once

#include "compiler/ir/builder.h"
#include "ingot/ingot.h"

namespace ingot::v1::detail {

// The compiler's own Error, Graph, Shape, Variable and DType have the names of public types.
namespace core = ::ingot;

struct Data;
struct Gradient;

using Content = std::shared_ptr<const Data>;

// The older tensors that a branch or loop may assign, and what each held before it.
struct Carrying {
  Carried tensors;
  std::vector<Content> before;
  bool grows = false;  // Captured code adds each tensor that it is found to assign.

  void add(Tensor* tensor);
  void restore() const;
};

// A graph's body or a region in it, while it is traced. Its values mean nothing once it has closed.
struct Region {
  std::uint64_t opened;
  Carrying* carrying;  // Null if it may assign none.
  const void* trace;
  bool is_open = true;
};

struct Traced {
  Value value;
  std::shared_ptr<const Region> region;
  Type type;         // These two outlast the graph.
  std::string node;  //
  Value present;     // If there are paths on which it was given no value, a bool that is false on those.
  mutable std::shared_ptr<const Region> checked_in;  // Where `present` was last asserted.
};

struct Data {
  std::optional<Array> array;
  std::unique_ptr<Traced> traced;
  std::shared_ptr<Gradient> gradient;  // Null unless it requires one.
  std::optional<core::Error> fault;    // If set, there is nothing else, and any use throws this.
  mutable bool is_complex = false;     // Of the array.
};

struct Access {
  static const Data& data(const Tensor& tensor);  // Throws an Error if it has no value.
  static const std::shared_ptr<const Data>& pointer(const Tensor& tensor) { return tensor.data_; }
  static Tensor tensor(std::shared_ptr<const Data> data);
  static void set(Tensor& tensor, std::shared_ptr<const Data> data) { tensor.data_ = std::move(data); }
  static std::uint64_t born(const Tensor& tensor) { return tensor.born_; }
  static std::uint64_t identity(const Tensor& tensor) { return tensor.identity_; }
  static void set_born(Tensor& tensor, std::uint64_t time) { tensor.born_ = time; }

  static const std::shared_ptr<Cell>& cell(const Variable& variable) { return variable.cell_; }
  static Variable variable(std::shared_ptr<Cell> cell) { return Variable(std::move(cell)); }
  static Graph graph(std::shared_ptr<const Program> program) { return Graph(std::move(program)); }
};

Tensor concrete(Array array, std::shared_ptr<Gradient> gradient = nullptr);
const Array& array_of(const Tensor& tensor);  // Throws an Error if it is traced.
Type type_of(const Tensor& tensor);
// New tensors, each marked as complex if the value that it was computed for is.
Tensors with_marks(Tensors tensors, const Values& values);

static_assert(static_cast<int>(DType::u2) + 1 == static_cast<int>(core::DType::string) &&
              static_cast<int>(DType::boolean) == static_cast<int>(core::DType::boolean));
inline core::DType inner(DType dtype) { return static_cast<core::DType>(dtype); }
inline DType outer(core::DType dtype) {
  if (dtype == core::DType::string) fail("the C++ interface has no tensors of strings");
  return static_cast<DType>(dtype);
}

// The place that the open trace has reached, if there is one.
Location traced_location();

// How errors word the compiler's options. A program that `ingot` has built to trace a model speaks of flags instead.
std::string as_member(const Setting& setting);
inline Wording wording = as_member;

// Every public function works inside this, which turns the compiler's errors into the public one.
template <typename Work>
decltype(auto) guarded(Work work) {
  try {
    return work();
  } catch (const core::Error& error) {
    throw Error(error.at(traced_location()).report(wording));
  }
}

}  // namespace ingot::v1::detail
