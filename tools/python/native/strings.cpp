#include "tools/python/native/strings.h"

#include <span>

namespace ingot::python {

std::optional<std::vector<ingot_string_view>> strings_in(const Py_buffer& buffer) {
  if (std::string_view(buffer.format) != "O") return std::nullopt;
  std::vector<ingot_string_view> views;
  for (PyObject* item : std::span(static_cast<PyObject**>(buffer.buf), buffer.len / buffer.itemsize)) {
    if (PyBytes_Check(item) == 0) return std::nullopt;
    views.push_back({PyBytes_AsString(item), static_cast<std::size_t>(PyBytes_Size(item))});
  }
  return views;
}

nb::object array_of_strings(const Ints& shape, const std::vector<std::string>& strings) {
  nb::list items, sizes;
  for (const std::string& text : strings) {
    const nb::object item = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
    if (!item) throw nb::python_error();
    items.append(item);
  }
  for (const std::int64_t size : shape) sizes.append(size);
  return nb::module_::import_("numpy").attr("array")(items, "O").attr("reshape")(sizes);
}

}  // namespace ingot::python
