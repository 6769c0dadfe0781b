// The parts of ONNX's protobuf messages that the importer uses. Tensors stay as bytes of the mapped file until needed.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "compiler/ir/type.h"
#include "frontend/common/files.h"

namespace ingot::onnx {

inline constexpr std::int64_t kNewestOpset = 29;
inline constexpr int kDeepestNesting = 64;  // Of graphs and function calls together.

struct GraphProto;

struct AttributeProto {
  // The numbers are those of AttributeProto.AttributeType.
  enum class Kind : std::uint8_t {
    other = 0,
    real = 1,
    integer = 2,
    text = 3,
    tensor = 4,
    graph = 5,
    reals = 6,
    integers = 7,
    texts = 8,
    sparse_tensor = 11
  };

  std::string name;
  Kind kind = Kind::other;
  std::string reference;      // Inside a function: the caller's attribute that this stands for.
  std::vector<double> reals;  // A single value is held as a list of one.
  Ints integers;
  std::vector<std::string> texts;
  Bytes tensor;
  std::shared_ptr<GraphProto> graph;
};

struct NodeProto {
  std::string name;
  std::string domain;  // Empty for the standard operators.
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;  // An empty name skips an optional one, as for outputs.
  std::vector<std::string> outputs;
  std::vector<AttributeProto> attributes;

  const std::string& display_name() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }
  std::string qualified_type() const { return domain.empty() ? op_type : domain + "." + op_type; }
};

struct DeclaredSize {
  std::int64_t value = -1;  // Negative if the size is open.
  std::string name;
};

struct ValueInfoProto {
  std::string name;
  std::string_view kind = "value with no type";  // Or tensor, sequence, map, optional value or sparse tensor.
  std::int64_t element_type = 0;
  std::optional<std::vector<DeclaredSize>> shape;
  std::int64_t key_type = 0;  // Of a map.
};

struct Initializer {
  std::string name;
  Bytes tensor;
  bool is_sparse = false;
  std::string unique_name;  // In the whole model. Only weights.h gives these, and only to floats.
  bool is_weight = false;
  bool is_running = false;
};

struct SparseTensorProto {
  Bytes values;
  Bytes indices;
  Ints shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;  // Each comes after those that it depends on.
  std::vector<Initializer> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<std::string> outputs;
  std::set<std::string> captures;  // The names that it uses from the graphs around it.
};

struct FunctionProto {
  GraphProto body;
  std::vector<AttributeProto> defaults;
  std::optional<std::int64_t> opset;
};

struct ModelProto {
  GraphProto graph;
  std::string producer;
  std::optional<std::int64_t> opset;                                       // Of the standard operators.
  std::map<std::pair<std::string, std::string>, FunctionProto> functions;  // By qualified type and overload.

  const FunctionProto* function_for(const NodeProto& node) const;
};

std::vector<std::string> names_used_by(const NodeProto& node);  // With what its graphs capture.

ModelProto parse_model(const Bytes& file);
SparseTensorProto parse_sparse_parts(const Bytes& bytes);

}  // namespace ingot::onnx
