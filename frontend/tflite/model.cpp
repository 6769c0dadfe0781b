#include "frontend/tflite/model.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace ingot::tflite {
namespace {

// The numbers of the fields in LiteRT's schema.
// clang-format off
namespace model_field { enum : std::uint8_t { version, operator_codes, subgraphs, buffers = 4, signatures = 7 }; }
namespace code_field { enum : std::uint8_t { old_builtin, custom, version, builtin }; }
namespace buffer_field { enum : std::uint8_t { data, offset, size }; }
namespace subgraph_field { enum : std::uint8_t { tensors, inputs, outputs, operators, name }; }
namespace tensor_field {
enum : std::uint8_t { shape, type, buffer, name, quantization, is_variable, sparsity, signature, external_buffer = 10 };
}
namespace quantization_field { enum : std::uint8_t { scale = 2, zero_point, details_type, details, axis }; }
namespace blockwise_field { enum : std::uint8_t { scales, zero_points, block_size, block_shape }; }
namespace operator_field {
enum : std::uint8_t {
  code, inputs, outputs, options = 4, custom_options, intermediates = 8, far_offset, far_size, later_options = 12,
};
}
namespace signature_field { enum : std::uint8_t { outputs = 1, key, subgraph = 4 }; }
namespace alias_field { enum : std::uint8_t { name, tensor }; }
// clang-format on

constexpr std::int64_t kSchemaVersion = 3, kCustomCode = 32;
constexpr int kBlockwiseDetails = 2;

std::int64_t checked_index(std::int64_t index, std::size_t count, std::string_view noun) {
  if (index < 0 || std::cmp_greater_equal(index, count))
    fail_on_damage(fmt::format("it refers to {} {}, and has {}", noun, index, count));
  return index;
}

// What lies after the tables, as it must in a file of over 2 GB. An offset of 0 or 1 says that there is nothing.
std::optional<std::string_view> far_bytes(const Bytes& file, const Table& table, int offset_field, int size_field) {
  const auto offset = table.scalar<std::uint64_t>(offset_field), size = table.scalar<std::uint64_t>(size_field);
  if (offset <= 1) return {};
  if (offset > file.view.size() || size > file.view.size() - offset)
    fail_on_damage(fmt::format("it has {} bytes, but places {} more at {}", file.view.size(), size, offset));
  return file.view.substr(offset, size);
}

void mark_unsupported(Tensor& tensor, std::string what) {
  tensor.kind = Tensor::Kind::unsupported;
  tensor.unsupported = std::move(what);
}

void set_type(Tensor& tensor, int code) {
  const auto set = [&](DType dtype, int bits = 0, Tensor::Kind kind = Tensor::Kind::numbers) {
    tensor.dtype = dtype;
    tensor.bits = bits != 0 ? bits : bits_of(dtype);
    tensor.kind = kind;
  };
  switch (code) {
    case 0:
      return set(DType::f32);
    case 1:
      return set(DType::f16);
    case 2:
      return set(DType::i32);
    case 3:
      return set(DType::u8);
    case 4:
      return set(DType::i64);
    case 5:
      return set(DType::string);
    case 6:
      return set(DType::boolean);
    case 7:
      return set(DType::i16);
    case 8:
      return set(DType::f32, 0, Tensor::Kind::complex);
    case 9:
      return set(DType::i8);
    case 10:
      return set(DType::f64);
    case 11:
      return set(DType::f64, 0, Tensor::Kind::complex);
    case 12:
      return set(DType::u64);
    case 13:
      return set(DType::i32, 0, Tensor::Kind::resource);
    case 14:
      return mark_unsupported(tensor, "a variant, such as a list of tensors");
    case 15:
      return set(DType::u32);
    case 16:
      return set(DType::u16);
    case 17:
      return set(DType::i8, 4);
    case 18:
      return set(DType::bf16);
    case 19:
      return set(DType::i8, 2);
    case 20:
      return set(DType::u8, 4);
    case 21:
      return set(DType::f8e4m3fn);
    case 22:
      return set(DType::f8e5m2);
    default:
      return mark_unsupported(tensor, fmt::format("of the unknown type {}", code));
  }
}

void set_quantization(Tensor& tensor, const Table& table) {
  namespace field = quantization_field;
  if (!is_integer(tensor.dtype)) return;
  if (const int type = table.byte(field::details_type); type != 0) {
    const Table details = table.table(field::details);
    if (type != kBlockwiseDetails || !details.bytes(blockwise_field::block_shape, 4).empty())
      return mark_unsupported(tensor, "quantised neither by tensor, nor by channel, nor in blocks of a row");
    tensor.blocks = {details.integer(blockwise_field::scales), details.integer(blockwise_field::zero_points),
                     details.integer(blockwise_field::block_size)};
    return;
  }
  auto& [scales, zero_points, axis] = tensor.quantization;
  scales = table.list<float>(field::scale);
  // Some converters give indices and sizes a scale of 0, to say that they have none.
  if (tensor.bits >= 32 && scales == std::vector{0.0F} && !tensor.is_constant()) scales.clear();
  if (scales.empty()) return;
  zero_points = table.integers<std::int64_t>(field::zero_point);
  if (zero_points.size() <= 1) zero_points.resize(scales.size(), zero_points.empty() ? 0 : zero_points[0]);
  const auto is_wild = [](std::int64_t zero) { return !std::in_range<std::int32_t>(zero); };
  if (zero_points.size() != scales.size() || std::ranges::any_of(zero_points, is_wild))
    fail_on_damage(fmt::format("the zero points of '{}' do not fit its scales", tensor.name));
  if (!std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale); }))
    fail_on_damage(fmt::format("a scale of '{}' is not a finite number", tensor.name));
  if (scales.size() == 1) return;
  // Old converters gave a bias the axis of its weights.
  axis = tensor.shape.size() == 1 ? 0 : static_cast<int>(table.integer(field::axis));
  if (axis < 0 || axis >= std::ssize(tensor.shape) || tensor.shape[axis] != std::ssize(scales)) {
    fail_on_damage(fmt::format("'{}' is {}, but has {} scales along axis {}", tensor.name, to_string(tensor.shape),
                               scales.size(), axis));
  }
}

Tensor parse_tensor(const Table& table, const std::vector<Bytes>& buffers) {
  namespace field = tensor_field;
  Tensor tensor{.name = table.text(field::name),
                .shape = table.integers(field::shape),
                .signature = table.integers(field::signature),
                .is_variable = table.flag(field::is_variable),
                .sparsity = table.table(field::sparsity)};
  if (tensor.signature.size() != tensor.shape.size()) tensor.signature = tensor.shape;
  if (std::ssize(tensor.shape) >= kLargestRank)
    fail_on_damage(fmt::format("'{}' has {} axes", tensor.name, tensor.shape.size()));
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    std::int64_t& size = tensor.shape[axis];
    if (size < -1) fail_on_damage(fmt::format("'{}' has a size of {}", tensor.name, size));
    tensor.signature[axis] = size < 0 || tensor.signature[axis] < 0 ? -1 : size;
    size = std::abs(size);
  }
  set_type(tensor, table.byte(field::type));
  if (const auto buffer = table.scalar<std::uint32_t>(field::buffer); buffer != 0)
    tensor.data = buffers[checked_index(buffer, buffers.size(), "buffer")];
  set_quantization(tensor, table.table(field::quantization));
  if (table.scalar<std::uint32_t>(field::external_buffer) != 0) mark_unsupported(tensor, "kept in another file");
  return tensor;
}

Ints tensor_indices(const Table& table, int field, const Subgraph& subgraph, bool may_be_left_out) {
  Ints indices = table.integers(field);
  for (const std::int64_t index : indices) {
    if (index != kLeftOut || !may_be_left_out) checked_index(index, subgraph.tensors.size(), "tensor");
  }
  return indices;
}

Operation parse_operation(const Bytes& file, const Table& table, const std::vector<Table>& codes,
                          const Subgraph& subgraph) {
  namespace field = operator_field;
  const Table& code = codes[checked_index(table.scalar<std::uint32_t>(field::code), codes.size(), "operator code")];
  // The first field ran out of room at 127, and a file may set either.
  const auto builtin = std::max<std::int64_t>(code.byte(code_field::old_builtin), code.integer(code_field::builtin));
  const auto far_options = far_bytes(file, table, field::far_offset, field::far_size);
  return {.name = builtin == kCustomCode ? code.text(code_field::custom) : builtin_name(builtin),
          .is_custom = builtin == kCustomCode,
          .version = static_cast<int>(code.integer(code_field::version, 1)),
          .inputs = tensor_indices(table, field::inputs, subgraph, true),
          .outputs = tensor_indices(table, field::outputs, subgraph, false),
          .intermediates = tensor_indices(table, field::intermediates, subgraph, true),
          .options = table.table(table.has(field::options) ? field::options : field::later_options),
          .custom_options = far_options ? *far_options : table.bytes(field::custom_options)};
}

Subgraph parse_subgraph(const Bytes& file, const Table& table, const std::vector<Table>& codes,
                        const std::vector<Bytes>& buffers) {
  namespace field = subgraph_field;
  Subgraph subgraph{.name = table.text(field::name)};
  std::set<std::string> names;
  for (const Table& entry : table.tables(field::tensors)) {
    Tensor tensor = parse_tensor(entry, buffers);
    if (tensor.name.empty()) tensor.name = fmt::format("tensor_{}", subgraph.tensors.size());
    while (!names.insert(tensor.name).second) tensor.name += fmt::format("_{}", subgraph.tensors.size());
    subgraph.tensors.push_back(std::move(tensor));
  }
  for (const Tensor& tensor : subgraph.tensors) {
    if (!tensor.blocks) continue;
    checked_index(tensor.blocks->scales, subgraph.tensors.size(), "tensor");
    if (tensor.blocks->zero_points >= 0) checked_index(tensor.blocks->zero_points, subgraph.tensors.size(), "tensor");
  }
  subgraph.inputs = tensor_indices(table, field::inputs, subgraph, false);
  subgraph.outputs = tensor_indices(table, field::outputs, subgraph, false);
  for (const Table& entry : table.tables(field::operators))
    subgraph.operations.push_back(parse_operation(file, entry, codes, subgraph));
  return subgraph;
}

Signature parse_signature(const Table& table, const Model& model) {
  Signature signature{table.text(signature_field::key), table.scalar<std::uint32_t>(signature_field::subgraph)};
  const std::size_t count = model.subgraph(signature.subgraph).tensors.size();
  for (const Table& alias : table.tables(signature_field::outputs)) {
    signature.outputs.emplace_back(alias.text(alias_field::name),
                                   checked_index(alias.scalar<std::uint32_t>(alias_field::tensor), count, "tensor"));
  }
  return signature;
}

void require_one_scale(const Tensor& tensor) {
  const std::size_t count = tensor.quantization.scales.size();
  if (count != 1) fail("'{}' must have one scale and zero point, not {}", tensor.name, count);
}

}  // namespace

float Tensor::scale() const {
  require_one_scale(*this);
  return quantization.scales[0];
}

std::int64_t Tensor::zero_point() const {
  require_one_scale(*this);
  return quantization.zero_points[0];
}

const Subgraph& Model::subgraph(std::int64_t index) const {
  return subgraphs[checked_index(index, subgraphs.size(), "subgraph")];
}

Model parse_model(const Bytes& file) {
  if (file.view.size() < 8 || file.view.substr(4, 4) != "TFL3")
    throw Error("the file is not a TensorFlow Lite model, since it lacks the mark TFL3", "convert or fetch it again");
  const Table root = Table::root_of(file);
  if (const std::int64_t version = root.integer(model_field::version); version != kSchemaVersion)
    fail_on_damage(fmt::format("its schema has the version {}, not {}", version, kSchemaVersion));
  const std::vector<Table> codes = root.tables(model_field::operator_codes);
  const std::vector<Bytes> buffers = mapped(root.tables(model_field::buffers), [&](const Table& buffer) {
    const auto far = far_bytes(file, buffer, buffer_field::offset, buffer_field::size);
    return file.part(far ? *far : buffer.bytes(buffer_field::data));
  });
  Model model{file};
  for (const Table& table : root.tables(model_field::subgraphs))
    model.subgraphs.push_back(parse_subgraph(file, table, codes, buffers));
  if (model.subgraphs.empty()) fail_on_damage("it has no graph");
  for (const Table& table : root.tables(model_field::signatures))
    model.signatures.push_back(parse_signature(table, model));
  return model;
}

}  // namespace ingot::tflite
