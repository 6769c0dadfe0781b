#include <nanobind/stl/string_view.h>

#include "frontend/pytorch/pytorch.h"
#include "tools/python/native/native.h"

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  module.attr("version") = INGOT_VERSION;
  // A model that a global variable holds is still alive when the interpreter ends.
  nanobind::set_leak_warnings(false);
  ingot::python::define_errors(module);
  ingot::python::define_calls(module);
  ingot::python::define_sources(module);
  module.def("reads_pytorch_operator", ingot::reads_pytorch_operator);
}
