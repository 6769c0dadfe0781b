// Ingot's errors as Python's exceptions, in Python's words.
#include <algorithm>
#include <cctype>

#include "compiler/support/error.h"
#include "frontend/common/context.h"
#include "tools/python/native/native.h"

namespace ingot::python {
namespace {

// They live as long as the interpreter.
PyObject* error_class = nullptr;
PyObject* refusal_class = nullptr;

// A number, or a word in capitals, which stands for the user's own, needs no quotes.
std::string as_literal(std::string_view value) {
  const bool is_bare = std::ranges::none_of(value, [](unsigned char c) { return std::islower(c) != 0; });
  return is_bare ? std::string(value) : fmt::format("{:?}", value);
}

void raise_as(PyObject* type, std::string_view text) { PyErr_SetObject(type, as_text(text).ptr()); }

}  // namespace

std::string as_keyword(const Setting& setting) {
  const auto& [option, key, value] = setting;
  const std::string_view name = name_of(option);
  if (value.empty()) return key.empty() ? fmt::format("{}=", name) : fmt::format("{}[{:?}]", name, key);
  std::string written = as_literal(value);
  if (const std::size_t dots = value.find(".."); option == Option::dim && dots != std::string::npos)
    written = fmt::format("({}, {})", value.substr(0, dots), value.substr(dots + 2));
  if (option == Option::shape) written = fmt::format("[{}]", value);
  if (option == Option::bind) written = value;
  return key.empty() ? fmt::format("{}={}", name, written) : fmt::format("{}={{{:?}: {}}}", name, key, written);
}

nb::str as_text(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

void set_python_error(const std::exception_ptr& exception) try {
  std::rethrow_exception(exception);
} catch (nb::python_error& error) {
  error.restore();
} catch (const Error& error) {
  // Python itself says that this is an error.
  std::string text = error.report(as_keyword);
  constexpr std::string_view kSeverity = "error: ";
  text.erase(text.starts_with(kSeverity) ? 0 : text.find(fmt::format(": {}", kSeverity)) + 2, kSeverity.size());
  raise_as(dynamic_cast<const reader::Refusal*>(&error) != nullptr ? refusal_class : error_class, text);
} catch (const std::bad_alloc&) {
  PyErr_NoMemory();
} catch (const InternalError& error) {
  raise_as(error_class, fmt::format("{}\n    this is a bug in Ingot: please report it, with the model", error.what()));
}

void define_errors(nb::module_& module) {
  error_class =
      PyErr_NewExceptionWithDoc("ingot.Error", "A fault in a model, an input or an option.", PyExc_Exception, nullptr);
  refusal_class = PyErr_NewExceptionWithDoc("ingot.Unsupported", "Something in a model that Ingot cannot read.",
                                            error_class, nullptr);
  module.attr("Error") = nb::handle(error_class);
  module.attr("Unsupported") = nb::handle(refusal_class);
  nb::register_exception_translator([](const std::exception_ptr& exception, void*) { set_python_error(exception); });
}

}  // namespace ingot::python
