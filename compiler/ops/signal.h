// Fourier transforms, windows and filter banks. A complex tensor has a last axis of 2, which `axis` does not count.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

struct Fourier {
  bool inverse = false;
  bool real = false;          // The signal is real, and its spectrum is only the first length // 2 + 1 bins.
  std::optional<Dim> length;  // Of the signal. The input is cut, or filled up with zeros, to fit.
  std::int64_t axis = -1;
  std::string norm = "backward";  // Which direction divides by the length, or "ortho" for both by its square root.
};

Value fourier(Builder& builder, Value x, const Fourier& transform);
Value as_complex(Builder& builder, Value real);

// One axis of x as two: every whole frame of `length` that starts at a multiple of `step`, and the places in it.
Value frames(Builder& builder, Value x, int axis, const Dim& length, const Dim& step);

// c0 - c1 cos(t) + c2 cos(2 t) and so on, over one turn of t. A periodic window stops one step short of its end.
Value cosine_window(Builder& builder, const Dim& size, const std::vector<double>& coefficients, bool periodic,
                    DType dtype);

// ONNX's triangular filters, as f64[length // 2 + 1, bands]. The rate and the edges are scalars in hertz.
Value mel_filters(Builder& builder, const Dim& bands, const Dim& length, Value sample_rate, Value low, Value high);

}  // namespace ingot::ops
