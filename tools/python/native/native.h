// What the parts of the module ingot._native share. ingot/_native.pyi describes its interface.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <functional>
#include <string>

#include "compiler/support/message.h"

namespace ingot::python {

namespace nb = nanobind;

std::string as_keyword(const Setting& setting);  // dim={"n": (0, 4096)}

// Makes ingot.Error, or what else suits, the pending Python exception.
void set_python_error(const std::exception_ptr& exception);

nb::str as_text(std::string_view bytes);  // What is not UTF-8 is replaced.

using Listener = std::function<void(const std::string& text)>;

// Runs `work` on a thread of its own, without the GIL. What that tells `on_step` and `on_report` goes to the methods
// `step` and `report` of `progress`. Ctrl-C stops it.
void run_with_progress(nb::handle progress,
                       const std::function<void(const Listener& on_step, const Listener& on_report)>& work);

void define_errors(nb::module_& module);
void define_calls(nb::module_& module);
void define_sources(nb::module_& module);

}  // namespace ingot::python
