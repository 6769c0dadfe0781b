#include "tools/python/native/arrays.h"

#include <nanobind/ndarray.h>

#include <array>
#include <cstring>

#include "compiler/support/error.h"

namespace ingot::python {

// The layouts of DLManagedTensorVersioned and DLPackExchangeAPI in dlpack.h.
struct ManagedTensor {
  std::uint32_t major, minor;
  void* context;
  void (*deleter)(ManagedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

struct Exchange {
  std::uint32_t major, minor;
  const Exchange* older;
  void *allocate, *share;
  int (*adopt)(ManagedTensor* tensor, void** object);
  int (*view)(void* object, nb::dlpack::dltensor* tensor);  // It may be null.
};

namespace {

constexpr std::size_t kTensorAlignment = 64;

// An empty array may have no address, and a library refuses null pointers.
void* or_somewhere(void* data) {
  static std::max_align_t nothing;
  return data != nullptr ? data : &nothing;
}

nb::dlpack::dtype as_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::bf16      ? Code::Bfloat
                    : dtype == DType::boolean ? Code::Bool
                    : is_float(dtype)         ? Code::Float
                    : is_signed(dtype)        ? Code::Int
                                              : Code::UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

// The letters of the `struct` module that may stand for the type. The size tells which.
std::string_view format_letters(DType dtype) {
  if (dtype == DType::boolean) return "?";
  return !is_numpy_type(dtype) || is_unsigned(dtype) ? "BHILQ" : is_float(dtype) ? "efd" : "bhilq";
}

const Exchange* exchange_of(nb::handle type) {
  // Nearly every call has the type of the last. The reference keeps its address from being used again.
  static PyObject* last_type = nullptr;
  static const Exchange* last = nullptr;
  if (type.ptr() == last_type) return last;
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  last = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (last != nullptr && last->major != 1) last = last->older;
  if (last != nullptr && last->view == nullptr) last = nullptr;
  Py_XDECREF(std::exchange(last_type, type.inc_ref().ptr()));
  return last;
}

// numpy.empty, and NumPy's form of each type. They live as long as the interpreter.
struct NumPy {
  nb::handle empty;
  std::array<nb::handle, kDTypeCount> dtypes;
};

const NumPy& numpy() {
  static NumPy known;  // The GIL guards it.
  if (known.empty) return known;
  const nb::module_ module = nb::module_::import_("numpy");
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    const char kind = dtype == DType::boolean ? 'b' : !is_numpy_type(dtype) ? 'u' : name_of(dtype)[0];
    known.dtypes[i] = module.attr("dtype")(fmt::format("{}{}", kind, size_of(dtype)).c_str()).release();
  }
  known.empty = nb::object(module.attr("empty")).release();
  return known;
}

// One block holds the description, the shape, the strides and the elements.
ManagedTensor* allocate_tensor(DType dtype, std::span<const std::int64_t> shape) {
  const std::size_t head = sizeof(ManagedTensor) + 2 * shape.size_bytes();
  std::size_t bytes = size_of(dtype);
  for (const std::int64_t size : shape) bytes *= size;
  std::size_t room = bytes + kTensorAlignment;
  auto* managed = new (::operator new(head + room))
      ManagedTensor{1, 3, nullptr, [](ManagedTensor* self) { ::operator delete(self); }};
  nb::dlpack::dltensor& tensor = managed->tensor;
  tensor.device.device_type = nb::device::cpu::value;
  tensor.ndim = static_cast<std::int32_t>(shape.size());
  tensor.dtype = as_dlpack(dtype);
  tensor.shape = reinterpret_cast<std::int64_t*>(managed + 1);
  tensor.data = (tensor.strides = tensor.shape + shape.size()) + shape.size();
  std::align(kTensorAlignment, bytes, tensor.data, room);
  for (std::int64_t axis = tensor.ndim, stride = 1; axis-- > 0; stride *= std::max<std::int64_t>(shape[axis], 1)) {
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = stride;
  }
  return managed;
}

}  // namespace

bool is_numpy_type(DType dtype) { return dtype != DType::bf16 && !is_storage_type(dtype); }
bool is_dlpack_type(DType dtype) { return !is_storage_type(dtype); }

ArrayView::~ArrayView() {
  if (buffer_.obj != nullptr) PyBuffer_Release(&buffer_);
}

bool ArrayView::open(nb::handle object, DType dtype) {
  const bool is_open =
      PyObject_CheckBuffer(object.ptr()) != 0 ? open_buffer(object, dtype) : open_tensor(object, dtype);
  if (!is_open) PyErr_Clear();
  data = or_somewhere(data);
  return is_open && reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) == 0;
}

bool ArrayView::open_buffer(nb::handle object, DType dtype) {
  static_assert(sizeof(Py_ssize_t) == sizeof(std::int64_t));
  if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) return false;
  std::string_view format = buffer_.format;
  if (format.starts_with('@') || format.starts_with('=') || format.starts_with('<')) format.remove_prefix(1);
  data = buffer_.buf;
  shape = {reinterpret_cast<const std::int64_t*>(buffer_.shape), static_cast<std::size_t>(buffer_.ndim)};
  if (dtype == DType::string) {
    strings_ = strings_in(buffer_);
    if (strings_) data = strings_->data();
    return strings_.has_value();
  }
  return buffer_.itemsize == size_of(dtype) && format.size() == 1 &&
         format_letters(dtype).find(format[0]) != std::string_view::npos;
}

bool ArrayView::open_tensor(nb::handle object, DType dtype) {
  exchange = exchange_of(object.type());
  nb::dlpack::dltensor tensor;
  if (exchange == nullptr || !is_dlpack_type(dtype) || exchange->view(object.ptr(), &tensor) != 0) return false;
  if (tensor.device.device_type != nb::device::cpu::value || tensor.dtype != as_dlpack(dtype)) return false;
  shape = {tensor.shape, static_cast<std::size_t>(tensor.ndim)};
  std::int64_t stride = 1;
  for (std::int32_t axis = tensor.ndim; axis-- > 0; stride *= shape[axis]) {
    if (tensor.strides != nullptr && shape[axis] > 1 && tensor.strides[axis] != stride) return false;
  }
  // DLPack does not tell of a negation that PyTorch has put off. Such a view is dense only if it has one element.
  if (stride == 1 && nb::hasattr(object, "is_neg") && nb::cast<bool>(object.attr("is_neg")())) return false;
  if (tensor.data != nullptr) data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  return data != nullptr || stride == 0;
}

NewArray::NewArray(DType dtype, std::span<const std::int64_t> shape, const Exchange* exchange) {
  if (exchange != nullptr) {
    ManagedTensor* managed = allocate_tensor(dtype, shape);
    data = managed->tensor.data;
    void* adopted = nullptr;
    if (exchange->adopt(managed, &adopted) != 0) throw nb::python_error();
    object = nb::steal(static_cast<PyObject*>(adopted));
    return;
  }
  const NumPy& known = numpy();
  const nb::object sizes = nb::steal(PyTuple_New(std::ssize(shape)));
  if (!sizes) throw nb::python_error();
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    PyTuple_SET_ITEM(sizes.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  PyObject* const arguments[] = {sizes.ptr(), known.dtypes[static_cast<int>(dtype)].ptr()};
  object = nb::steal(PyObject_Vectorcall(known.empty.ptr(), arguments, 2, nullptr));
  Py_buffer buffer;
  if (!object || PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_WRITABLE) != 0) throw nb::python_error();
  data = or_somewhere(buffer.buf);
  PyBuffer_Release(&buffer);
}

Array copy_of(nb::handle object, DType dtype) {
  ArrayView view;
  if (!view.open(object, dtype)) fail("expected a dense array of {}", name_of(dtype));
  if (dtype == DType::string) {
    Array texts(dtype, {view.shape.begin(), view.shape.end()});
    const auto* const strings = static_cast<const ingot_string_view*>(view.data);
    for (std::int64_t i = 0; i < texts.size(); ++i) texts.set_text(i, {strings[i].data, strings[i].size});
    return texts;
  }
  return Array::view(dtype, {view.shape.begin(), view.shape.end()}, view.data, nullptr).clone();
}

}  // namespace ingot::python
