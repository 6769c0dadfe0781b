// A tensor: elements that never change, or while a function is traced, a node of its graph. Copies are cheap.
#pragma once

#include <iosfwd>
#include <memory>
#include <ranges>
#include <span>
#include <string>

#include "ingot/types.h"

namespace INGOT_NAMESPACE {

class Argument;
class Index;
namespace detail {
struct Data;
struct Access;
}  // namespace detail

class INGOT_API Tensor {
 public:
  Tensor() noexcept;  // It has no value, and any use is an Error.
  Tensor(const Tensor& other) noexcept;
  // Under traced control flow, it is an Error to assign a tensor that the branch or loop does not carry.
  // `x[i] = v` does not compile, since it would change nothing: see with().
  Tensor& operator=(const Tensor& other) &;
  ~Tensor();

  // Copies dense row-major elements.
  static Tensor from_bytes(DType dtype, const Shape& shape, std::span<const std::byte> bytes);

  bool has_value() const;  // An Error if the answer depends on traced control flow.
  bool is_traced() const;
  DType dtype() const;
  int rank() const;
  Shape shape() const;          // An Error if a size is open.
  Tensor size(int axis) const;  // An i64 scalar, which may be open, and may stand in a shape.

  // These need the elements, so they are Errors on a traced tensor. All but span() convert them.
  explicit operator bool() const;
  template <Number T>
  T item() const {
    return astype(dtype_of<T>(), true).template span<T>()[0];
  }
  template <Number T>
  std::vector<T> to_vector() const {
    const Tensor converted = astype(dtype_of<T>(), false);
    return {converted.span<T>().begin(), converted.span<T>().end()};
  }
  template <Number T>
  std::span<const T> span() const {  // Valid as long as a copy of the tensor is.
    const std::span<const std::byte> all = bytes_as(dtype_of<T>());
    return {reinterpret_cast<const T*>(all.data()), all.size() / sizeof(T)};
  }
  std::span<const std::byte> bytes() const { return bytes_as(dtype()); }

  Tensor astype(DType dtype) const;

  // Each is the function of its name, with this tensor first. methods.h has their defaults.
  // clang-format off
#define INGOT_PLAIN_METHODS(METHOD)                                                                           \
  METHOD(abs) METHOD(cos) METHOD(exp) METHOD(log) METHOD(ravel) METHOD(relu) METHOD(sigmoid) METHOD(sin)      \
  METHOD(sqrt) METHOD(square) METHOD(tanh)
#define INGOT_METHODS_WITH_ARGUMENTS(METHOD)                                                                  \
  METHOD(all) METHOD(any) METHOD(argmax) METHOD(argmin) METHOD(broadcast_to) METHOD(clip) METHOD(cumsum)      \
  METHOD(expand_dims) METHOD(log_softmax) METHOD(matmul) METHOD(max) METHOD(mean) METHOD(min) METHOD(prod)    \
  METHOD(softmax) METHOD(squeeze) METHOD(std) METHOD(sum) METHOD(swapaxes) METHOD(var)
  // clang-format on
#define INGOT_DECLARE_METHOD(name) [[nodiscard]] Tensor name() const;
  INGOT_PLAIN_METHODS(INGOT_DECLARE_METHOD)
#undef INGOT_DECLARE_METHOD
#define INGOT_DECLARE_METHOD(name) [[nodiscard]] Tensor name(const Argument&, const Argument&, const Argument&) const;
  INGOT_METHODS_WITH_ARGUMENTS(INGOT_DECLARE_METHOD)
#undef INGOT_DECLARE_METHOD
  // x.reshape({2, -1}) or x.reshape(2, -1), and transpose likewise. With no axes, it reverses them.
  [[nodiscard]] Tensor reshape(const Argument& shape) const;
  template <typename... Sizes>
  [[nodiscard]] Tensor reshape(const Argument& first, const Argument& second, const Sizes&... others) const;
  [[nodiscard]] Tensor transpose(const Argument& axes) const;
  template <typename... Axes>
  [[nodiscard]] Tensor transpose(const Argument& first, const Argument& second, const Axes&... others) const;

  // NumPy's x[i] and x[i, j, ...], and a tensor like this one with other elements there.
  Tensor operator[](const Index& index) const;
  Tensor at(std::initializer_list<Index> indices) const;
  [[nodiscard]] Tensor with(std::initializer_list<Index> indices, const Argument& update) const;

  // The same elements. A traced loop may then change the size of that axis, up to `capacity`.
  [[nodiscard]] Tensor with_capacity(int axis, std::int64_t capacity) const;

  // Eager gradients. A leaf is a tensor that no recorded operation made.
  [[nodiscard]] Tensor requires_grad(bool wanted) const;  // A new leaf with the same elements.
  [[nodiscard]] Tensor detach() const;
  bool requires_grad() const;
  bool is_leaf() const;
  std::string grad_fn() const;  // The operation that made it, or nothing for a leaf.
  Tensor grad() const;  // It has no value before backward(), nor afterwards unless this is a leaf or retains it.
  void retain_grad() const;
  void clear_grad() const;
  // Adds to the gradients of the leaves, and frees the tape unless told to keep it. Without a cotangent, for a scalar.
  void backward(const Tensor& cotangent = {}, bool keep_tape = false) const;

 private:
  friend struct detail::Access;

  Tensor astype(DType dtype, bool is_item) const;
  std::span<const std::byte> bytes_as(DType dtype) const;

  std::shared_ptr<const detail::Data> data_;
  std::uint64_t born_;      // Tells whether this object is older than the traced region that assigns it.
  std::uint64_t identity_;  // While it has no value, this is shared only with its copies.
};

template <Number T>
Tensor scalar(T value) {
  return Tensor::from_bytes(dtype_of<T>(), {}, std::as_bytes(std::span(&value, 1)));
}

// From a span, a vector, an array or a list. Without a shape, it has one axis.
template <std::ranges::contiguous_range Elements>
  requires Number<std::ranges::range_value_t<Elements>>
Tensor tensor(const Elements& elements, const Shape& shape) {
  return Tensor::from_bytes(dtype_of<std::ranges::range_value_t<Elements>>(), shape,
                            std::as_bytes(std::span(elements)));
}
template <std::ranges::contiguous_range Elements>
  requires Number<std::ranges::range_value_t<Elements>>
Tensor tensor(const Elements& elements) {
  return tensor(elements, {static_cast<std::int64_t>(std::size(elements))});
}
template <Number T>
Tensor tensor(std::initializer_list<T> elements, const Shape& shape) {
  return tensor(std::span(elements.begin(), elements.size()), shape);
}
template <Number T>
Tensor tensor(std::initializer_list<T> elements) {
  return tensor(std::span(elements.begin(), elements.size()));
}

// A .npy, .pb or .safetensors file of one array, by its extension.
INGOT_API Tensor load_tensor(const std::string& path);
INGOT_API void save_tensor(const std::string& path, const Tensor& tensor);

// "f32[2] = [1, 2.5]". A traced tensor gives its node and its type: "<multiply: f32[batch]>".
INGOT_API std::string to_string(const Tensor& tensor);
INGOT_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

// Whether operations on this thread add to a graph, rather than compute.
INGOT_API bool is_tracing();

// Starts the random numbers again, for eager and compiled code alike. It is an Error in a trace.
INGOT_API void seed(std::uint64_t value);

}  // namespace INGOT_NAMESPACE
