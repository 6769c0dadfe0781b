// The contents of a .tflite file. Every index in it has been checked, and its weights stay in the mapped file.
#pragma once

#include "compiler/ir/array.h"
#include "frontend/tflite/table.h"

namespace ingot::tflite {

// An integer q stands for (q - zero point) * scale. There is one of each, or one for each place along `axis`.
struct Quantization {
  std::vector<float> scales;
  Ints zero_points;  // As many as there are scales.
  int axis = 0;

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

// The tensors that hold the scales and zero points of blocks along the last axis. The second may be -1, for none.
struct BlockQuantization {
  std::int64_t scales, zero_points, size;
};

// In the graph, an int8 tensor is held as u8, with 128 added, because products take u8 by i8. That is its *stored*
// form. Any other tensor is stored as it is.
struct Tensor {
  enum class Kind : std::uint8_t { numbers, complex, resource, unsupported };

  std::string name;  // Not empty, and no other tensor of its subgraph has it.
  Kind kind = Kind::numbers;
  std::string unsupported;   // What it is, if it is of that kind.
  DType dtype = DType::f32;  // Integers of 2 and 4 bits are read as i8 or u8, and a complex number as its two parts.
  int bits = 32;             // Of an element in the file.
  Ints shape;                // As it was when the model was converted.
  Ints signature;            // The same, with -1 for each size that is open.
  Quantization quantization;
  std::optional<BlockQuantization> blocks;
  bool is_variable = false;  // An operator keeps its state here between calls.
  Bytes data;                // Empty unless it is a constant.
  Table sparsity;

  bool is_constant() const { return !data.view.empty() && !is_variable; }
  bool is_quantized() const { return is_integer(dtype) && !quantization.scales.empty(); }
  // These throw an Error unless there is exactly one.
  float scale() const;
  std::int64_t zero_point() const;

  DType stored_dtype() const { return dtype == DType::i8 ? DType::u8 : dtype; }
  std::int64_t stored_offset() const { return dtype == DType::i8 ? 128 : 0; }  // The stored form less the true one.
  std::int64_t stored_zero_point() const { return zero_point() + stored_offset(); }
};

// A constant's true values, dense and with a byte or more for each.
Array elements_of(const Tensor& tensor);

inline constexpr std::int64_t kLeftOut = -1;  // In place of an optional tensor's index.

struct Operation {
  std::string name;  // "CONV_2D", or a custom operator's own.
  bool is_custom = false;
  int version = 1;
  Ints inputs, outputs, intermediates;  // Indices of tensors.
  Table options;
  std::string_view custom_options;
};

struct Subgraph {
  std::string name;
  std::vector<Tensor> tensors;
  Ints inputs, outputs;
  std::vector<Operation> operations;
};

struct Signature {
  std::string key;
  std::int64_t subgraph;
  std::vector<std::pair<std::string, std::int64_t>> outputs;  // Its own names for tensors.
};

struct Model {
  Bytes file;
  std::vector<Subgraph> subgraphs;  // At least one.
  std::vector<Signature> signatures;

  const Subgraph& subgraph(std::int64_t index) const;  // Throws an Error if there is none.
};

Model parse_model(const Bytes& file);
std::string builtin_name(std::int64_t code);

}  // namespace ingot::tflite
