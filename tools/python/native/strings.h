// Tensors of strings, which Python gives as dense NumPy arrays of bytes objects, and gets as arrays of str.
#pragma once

#include <optional>

#include "compiler/ir/type.h"
#include "runtime/core/api.h"
#include "tools/python/native/native.h"

namespace ingot::python {

// The elements of such an array, which no other thread may hold. Nothing for any other buffer.
std::optional<std::vector<ingot_string_view>> strings_in(const Py_buffer& buffer);

// Bytes that are not UTF-8 become lone surrogates, as in Python's file names.
nb::object array_of_strings(const Ints& shape, const std::vector<std::string>& strings);

}  // namespace ingot::python
