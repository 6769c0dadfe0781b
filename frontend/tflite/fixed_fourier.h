// Fourier transforms of real i16 or i32 signals whose length is a power of two, from 4 up. They take the steps of KISS
// FFT, which TensorFlow Lite Micro uses, and so round as it does. Both directions divide by the length.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::tflite {

Value fixed_fourier(Builder& builder, Value signals);          // From [rows, length] to [rows, length / 2 + 1, 2].
Value fixed_inverse_fourier(Builder& builder, Value spectra);  // And back.

}  // namespace ingot::tflite
