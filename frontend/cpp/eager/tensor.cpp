#include <atomic>
#include <ostream>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/subscript.h"
#include "frontend/arrays/arrays.h"
#include "frontend/cpp/eager/files_read.h"
#include "frontend/cpp/eager/literals.h"
#include "frontend/cpp/eager/trace.h"

namespace ingot::v1 {
namespace detail {

const Data& Access::data(const Tensor& tensor) {
  if (!tensor.data_)
    throw Error(core::Error("this tensor has no value yet",
                            "assign it first; a gradient has none until backward() reaches it", traced_location())
                    .what());
  if (tensor.data_->fault) throw Error(tensor.data_->fault->at(traced_location()).report(wording));
  return *tensor.data_;
}

Tensor Access::tensor(std::shared_ptr<const Data> data) {
  Tensor result;
  result.data_ = std::move(data);
  return result;
}

Tensor concrete(Array array, std::shared_ptr<Gradient> gradient) {
  // One in a mapped file may start at any byte.
  if (reinterpret_cast<std::uintptr_t>(array.data()) % size_of(array.dtype()) != 0) array = array.clone();
  return Access::tensor(std::make_shared<Data>(std::move(array), nullptr, std::move(gradient)));
}

const Array& array_of(const Tensor& tensor) {
  const Data& data = Access::data(tensor);
  if (data.array) return *data.array;
  if (!data.traced->region->is_open) {
    throw core::Error(fmt::format("the traced tensor {} is used outside the branch, loop or function that made it",
                                  to_string(tensor)),
                      "return it from there, or keep it in an ingot::Variable");
  }
  const bool is_captured = traced_location() != nullptr;
  throw core::Error(
      fmt::format("the traced tensor {} has no elements yet, so plain C++ cannot test or read it", to_string(tensor)),
      is_captured ? "keep it a tensor; the standard library is not rewritten, so use Ingot's own functions, such as "
                    "ingot::maximum for std::max and ingot::print for std::cout"
                  : "use ingot::cond, ingot::while_loop or ingot::switch_case, and ingot::print; or capture the "
                    "function with INGOT_GRAPH, which turns `if`, `while` and `switch` into them");
}

Type type_of(const Tensor& tensor) {
  const Data& data = Access::data(tensor);
  if (!data.array) return data.traced->type;
  Type type = data.array->type();
  if (type.rank() > 0 && type.shape.back() == 2) type.last_axis = data.is_complex ? LastAxis::complex : LastAxis::pair;
  return type;
}

Tensors with_marks(Tensors tensors, const Values& values) {
  for (std::size_t i = 0; i < tensors.size(); ++i)
    Access::data(tensors[i]).is_complex = values[i].type().last_axis == LastAxis::complex;
  return tensors;
}

}  // namespace detail

using namespace detail;

namespace {

std::atomic<std::uint64_t> tensors_made;

// The tensor, then three inputs for each index, then perhaps an update.
Tensor subscript(const Tensor& x, std::initializer_list<Index> indices, const Argument* update) {
  Tensors inputs = {x};
  std::vector<Index::Kind> kinds;
  const core::DType dtype = type_of(x).dtype;
  for (const Index& index : indices) {
    kinds.push_back(index.kind);
    for (const Argument* part : {&index.parts.start, &index.parts.stop, &index.parts.step})
      inputs.push_back(part->content.index() == 0 ? Tensor() : as_tensor(*part, core::DType::i64));
  }
  if (update != nullptr) inputs.push_back(as_tensor(*update, dtype));
  const auto recipe = [kinds](Builder& builder, const Values& in) {
    std::vector<ops::Index> items;
    auto part = in.begin() + 1;
    for (const Index::Kind kind : kinds) {
      items.push_back(kind == Index::Kind::value      ? ops::Index::at(part[0])
                      : kind == Index::Kind::slice    ? ops::Index::slice(part[0], part[1], part[2])
                      : kind == Index::Kind::new_axis ? ops::Index::new_axis()
                                                      : ops::Index::ellipsis());
      part += 3;
    }
    return Values{part == in.end() ? ops::subscript(builder, in[0], items)
                                   : ops::assign_subscript(builder, in[0], items, *part)};
  };
  return run(update != nullptr ? "with" : "subscript", recipe, inputs)[0];
}

}  // namespace

Tensor::Tensor() noexcept : born_(Trace::now()), identity_(tensors_made.fetch_add(1, std::memory_order_relaxed)) {}
Tensor::Tensor(const Tensor& other) noexcept : data_(other.data_), born_(Trace::now()), identity_(other.identity_) {}
Tensor::~Tensor() = default;

Tensor& Tensor::operator=(const Tensor& other) & {
  if (this == &other) return *this;
  if (Trace* trace = Trace::current()) guarded([&] { trace->require_assignable(*this, other); });
  data_ = other.data_;
  if (!data_) identity_ = other.identity_;
  return *this;
}

bool Tensor::has_value() const {
  if (is_traced() && data_->traced->present) {
    throw Error(core::Error("whether this tensor has a value depends on another tensor",
                            "give it a first value, and keep a flag in a tensor", traced_location())
                    .what());
  }
  if (!data_ && is_tracing()) Trace::current()->host.note_lack(*this);
  return data_ != nullptr;
}

Tensor Tensor::from_bytes(DType dtype, const Shape& shape, std::span<const std::byte> bytes) {
  return guarded([&] {
    const std::int64_t needed = element_count(shape) * size_of(inner(dtype));
    if (needed != std::ssize(bytes))
      fail("{} takes {} bytes, but {} are given", core::to_string(Type{inner(dtype), to_shape(shape)}), needed,
           bytes.size());
    return concrete(Array::view(inner(dtype), shape, bytes.data(), nullptr).clone());
  });
}

bool Tensor::is_traced() const { return data_ && data_->traced; }

DType Tensor::dtype() const {
  const Data& data = Access::data(*this);
  return outer(data.array ? data.array->dtype() : data.traced->type.dtype);
}

int Tensor::rank() const { return type_of(*this).rank(); }

Shape Tensor::shape() const {
  return guarded([&] {
    const Type type = type_of(*this);
    if (!is_static(type.shape))
      throw core::Error(fmt::format("the shape of {} is open", to_string(*this)),
                        "use x.size(axis), which is a tensor");
    return evaluate(type.shape);
  });
}

Tensor Tensor::size(int axis) const {
  return guarded([&] {
    const Dim length = type_of(*this).shape[ops::normalize_axis(axis, rank())];
    if (length.is_constant()) return scalar(length.value());
    if (!is_tracing()) array_of(*this);
    return run("size", [&](Builder& builder, const Values&) { return Values{builder.size(length)}; }, {*this})[0];
  });
}

Tensor::operator bool() const { return item<bool>(); }

Tensor Tensor::astype(DType dtype) const { return dtype == this->dtype() ? *this : call("cast", *this, dtype)[0]; }

Tensor Tensor::astype(DType dtype, bool is_item) const {
  return guarded([&] {
    const Array& array = array_of(*this);
    if (is_item && array.size() != 1)
      throw core::Error(fmt::format("one element is needed, but the tensor is {}", core::to_string(array.type())),
                        "reduce it, as with any, all or sum");
    const Eagerly now;
    return detach().astype(dtype);
  });
}

std::span<const std::byte> Tensor::bytes_as(DType dtype) const {
  return guarded([&] {
    const Array& array = array_of(*this);
    if (array.dtype() != inner(dtype))
      throw core::Error(
          fmt::format("the tensor is {}, not of {}", core::to_string(array.type()), name_of(inner(dtype))),
          "to_vector converts");
    return std::span(array.data(), array.byte_count());
  });
}

Tensor Tensor::operator[](const Index& index) const { return at({index}); }

Tensor Tensor::at(std::initializer_list<Index> indices) const {
  return guarded([&] { return subscript(*this, indices, nullptr); });
}

Tensor Tensor::with(std::initializer_list<Index> indices, const Argument& update) const {
  return guarded([&] { return subscript(*this, indices, &update); });
}

Tensor load_tensor(const std::string& path) {
  note_file(path);
  // A copy, since the file may be written again.
  return guarded([&] { return concrete(read_array(path).clone()); });
}

void save_tensor(const std::string& path, const Tensor& tensor) {
  guarded([&] { write_array(path, array_of(tensor), "tensor"); });
}

std::string to_string(const Tensor& tensor) {
  if (!Access::pointer(tensor)) return "<no value>";
  const Data& data = Access::data(tensor);
  if (data.traced) return fmt::format("<{}: {}>", data.traced->node, core::to_string(data.traced->type));
  Builder builder;
  builder.add_node(op::Print{"{}"}, {builder.constant(*data.array)});
  std::string text = core::to_string(data.array->type()) + " = ";
  Interpreter interpreter(Module{});
  interpreter.print = [&](std::string_view line) { text += line.substr(0, line.size() - 1); };
  interpreter.run(builder.finish({}, {}), {});
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) { return stream << to_string(tensor); }

}  // namespace ingot::v1
