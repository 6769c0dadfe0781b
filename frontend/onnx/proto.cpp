#include "frontend/onnx/proto.h"

#include <unordered_map>

#include "frontend/common/protobuf.h"

namespace ingot::onnx {
namespace {

using protobuf::find_bytes;
using protobuf::Message;

constexpr std::int64_t kNewestFormat = 14;

[[noreturn]] void fail_on_encoding() {
  throw Error("not a valid ONNX model", "the file is damaged, cut short or of another format");
}

std::string plain_domain(std::string_view domain) { return std::string(domain == "ai.onnx" ? "" : domain); }

void parse_opset(std::string_view bytes, std::optional<std::int64_t>& opset) {
  if (!plain_domain(find_bytes(bytes, 1)).empty()) return;
  for (Message message(bytes); message.next();) {
    if (message.field() == 2) opset = message.integer();
  }
  // A newer opset may give an old operator a new meaning.
  if (opset > kNewestOpset) {
    throw Error(fmt::format("the model uses opset {}, and this Ingot reads up to {}", *opset, kNewestOpset),
                "export it with an older opset, or use a newer release of Ingot");
  }
}

// The fields that onnx.proto gives a message in the newest format, and the messages in those that bear on a result.
struct KnownMessage {
  std::string_view name;
  std::set<unsigned> fields;
  std::map<unsigned, std::string_view> inner;
};

const KnownMessage kKnownMessages[] = {
    {"model", {1, 2, 3, 4, 5, 6, 7, 8, 14, 20, 25, 26}, {{7, "graph"}, {25, "function"}}},
    {"graph", {1, 2, 5, 10, 11, 12, 13, 14, 15, 16}, {{1, "node"}, {5, "tensor"}}},
    {"node", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, {{5, "attribute"}}},
    {"attribute", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15, 20, 21, 22, 23}, {{5, "tensor"}, {6, "graph"}}},
    {"tensor", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 16}, {}},
    {"function", {1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}, {{7, "node"}, {11, "attribute"}}},
};

// In a newer format, a field that would be skipped could change what the model computes.
void require_known_fields(std::string_view bytes, std::string_view name, std::int64_t version) {
  const KnownMessage& known = *std::ranges::find(kKnownMessages, name, &KnownMessage::name);
  for (Message message(bytes); message.next();) {
    if (!known.fields.contains(message.field())) {
      throw Error(
          fmt::format("the model has ONNX format (IR) version {}, and its {} has a field {} that version {} lacks",
                      version, name, message.field(), kNewestFormat),
          "use a newer release of Ingot");
    }
    if (const auto inner = known.inner.find(message.field()); inner != known.inner.end())
      require_known_fields(message.bytes(), inner->second, version);
  }
}

std::vector<DeclaredSize> parse_shape(std::string_view bytes) {
  std::vector<DeclaredSize> shape;
  for (Message axes(bytes); axes.next();) {
    if (axes.field() != 1) continue;
    DeclaredSize& size = shape.emplace_back();
    for (Message axis(axes.bytes()); axis.next();) {
      if (axis.field() == 1) size.value = axis.integer();
      if (axis.field() == 2) size.name = axis.bytes();
    }
  }
  return shape;
}

ValueInfoProto parse_value_info(std::string_view bytes) {
  ValueInfoProto info{std::string(find_bytes(bytes, 1))};
  for (Message type(find_bytes(bytes, 2)); type.next();) {
    if (type.field() == 4) info.kind = "sequence";
    if (type.field() == 5) {
      const std::string_view map = type.bytes();
      info.kind = "map";
      info.key_type = protobuf::find_integer(map, 1);
      info.element_type = protobuf::find_integer(find_bytes(find_bytes(map, 2), 1), 1);
    }
    if (type.field() == 8) info.kind = "sparse tensor";
    if (type.field() == 9) info.kind = "optional value";
    if (type.field() != 1) continue;
    info.kind = "tensor";
    for (Message tensor(type.bytes()); tensor.next();) {
      if (tensor.field() == 1) info.element_type = tensor.integer();
      if (tensor.field() == 2) info.shape = parse_shape(tensor.bytes());
    }
  }
  return info;
}

// Puts each node after those it depends on, moving as few as it can, and finds the graph's captures.
void sort_nodes(GraphProto& graph) {
  constexpr std::size_t kGiven = -1;
  std::unordered_map<std::string, std::size_t> producers;
  for (const ValueInfoProto& input : graph.inputs) producers.emplace(input.name, kGiven);
  for (const Initializer& initializer : graph.initializers) producers.emplace(initializer.name, kGiven);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) fail("the value '{}' is defined twice", name);
    }
  }
  for (const std::string& name : graph.outputs) {
    if (!producers.contains(name)) graph.captures.insert(name);
  }

  enum class State : std::uint8_t { unseen, waiting, placed };
  std::vector<State> states(graph.nodes.size(), State::unseen);
  std::vector<NodeProto> sorted;
  std::vector<std::size_t> pending;
  for (std::size_t i = graph.nodes.size(); i-- > 0;) pending.push_back(i);
  while (!pending.empty()) {
    const std::size_t current = pending.back();
    if (states[current] != State::unseen) {
      if (states[current] == State::waiting) sorted.push_back(std::move(graph.nodes[current]));
      states[current] = State::placed;
      pending.pop_back();
      continue;
    }
    states[current] = State::waiting;
    for (const std::string& name : names_used_by(graph.nodes[current])) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) {
        graph.captures.insert(name);
      } else if (producer->second != kGiven) {
        if (states[producer->second] == State::waiting)
          fail("the graph has a cycle: the value '{}' depends on itself", name);
        pending.push_back(producer->second);
      }
    }
  }
  graph.nodes = std::move(sorted);
}

GraphProto parse_graph(const Bytes& bytes, int depth);

AttributeProto parse_attribute(const Bytes& bytes, int depth) {
  using Kind = AttributeProto::Kind;
  AttributeProto attribute;
  std::int64_t type = 0;
  std::int64_t type_by_content = 0;  // For files so old that they give no type. Fields 2 to 9 hold types 1 to 8.
  for (Message message(bytes.view); message.next();) {
    if (message.field() >= 2 && message.field() <= 9) type_by_content = message.field() - 1;
    switch (message.field()) {
      case 1:
        attribute.name = message.bytes();
        break;
      case 2:
      case 7:
        message.append(attribute.reals);
        break;
      case 3:
      case 8:
        message.append(attribute.integers);
        break;
      case 4:
      case 9:
        attribute.texts.emplace_back(message.bytes());
        break;
      case 5:
        attribute.tensor = bytes.part(message.bytes());
        break;
      case 6:
        attribute.graph = std::make_shared<GraphProto>(parse_graph(bytes.part(message.bytes()), depth + 1));
        break;
      case 20:
        type = message.integer();
        break;
      case 21:
        attribute.reference = message.bytes();
        break;
      case 22:
        attribute.tensor = bytes.part(message.bytes());
        break;
      default:
        break;
    }
  }
  if (type == 0) type = type_by_content;
  if (type > 0 && type <= static_cast<std::int64_t>(Kind::texts)) attribute.kind = static_cast<Kind>(type);
  if (type == static_cast<std::int64_t>(Kind::sparse_tensor)) attribute.kind = Kind::sparse_tensor;
  // A writer may leave out a value that is zero or empty.
  if (attribute.kind == Kind::real) attribute.reals.resize(1);
  if (attribute.kind == Kind::integer) attribute.integers.resize(1);
  if (attribute.kind == Kind::text) attribute.texts.resize(1);
  if (attribute.kind == Kind::graph && !attribute.graph) attribute.graph = std::make_shared<GraphProto>();
  return attribute;
}

NodeProto parse_node(const Bytes& bytes, int depth) {
  NodeProto node;
  for (Message message(bytes.view); message.next();) {
    switch (message.field()) {
      case 1:
        node.inputs.emplace_back(message.bytes());
        break;
      case 2:
        node.outputs.emplace_back(message.bytes());
        break;
      case 3:
        node.name = message.bytes();
        break;
      case 4:
        node.op_type = message.bytes();
        break;
      case 5:
        node.attributes.push_back(parse_attribute(bytes.part(message.bytes()), depth));
        break;
      case 7:
        node.domain = plain_domain(message.bytes());
        break;
      case 8:
        node.overload = message.bytes();
        break;
      default:
        break;
    }
  }
  return node;
}

GraphProto parse_graph(const Bytes& bytes, int depth) {
  if (depth > kDeepestNesting) fail("the model's graphs are nested more than {} deep", kDeepestNesting);
  GraphProto graph;
  for (Message message(bytes.view); message.next();) {
    switch (message.field()) {
      case 1:
        graph.nodes.push_back(parse_node(bytes.part(message.bytes()), depth));
        break;
      case 5: {
        const std::string_view tensor = message.bytes();
        graph.initializers.push_back({std::string(find_bytes(tensor, 8)), bytes.part(tensor)});
        break;
      }
      case 11:
        graph.inputs.push_back(parse_value_info(message.bytes()));
        break;
      case 12:
        graph.outputs.emplace_back(find_bytes(message.bytes(), 1));
        break;
      case 15: {
        const std::string_view tensor = message.bytes();
        graph.initializers.push_back({std::string(find_bytes(find_bytes(tensor, 1), 8)), bytes.part(tensor), true});
        break;
      }
      default:
        break;
    }
  }
  sort_nodes(graph);
  return graph;
}

void parse_function(const Bytes& bytes, ModelProto& model) {
  FunctionProto function;
  NodeProto call;
  for (Message message(bytes.view); message.next();) {
    switch (message.field()) {
      case 1:
        call.op_type = message.bytes();
        break;
      case 4:
        function.body.inputs.push_back({std::string(message.bytes())});
        break;
      case 5:
        function.body.outputs.emplace_back(message.bytes());
        break;
      case 7:
        function.body.nodes.push_back(parse_node(bytes.part(message.bytes()), 0));
        break;
      case 9:
        parse_opset(message.bytes(), function.opset);
        break;
      case 10:
        call.domain = plain_domain(message.bytes());
        break;
      case 11:
        function.defaults.push_back(parse_attribute(bytes.part(message.bytes()), 0));
        break;
      case 13:
        call.overload = message.bytes();
        break;
      default:
        break;
    }
  }
  sort_nodes(function.body);
  model.functions.insert_or_assign({call.qualified_type(), call.overload}, std::move(function));
}

}  // namespace

const FunctionProto* ModelProto::function_for(const NodeProto& node) const {
  const auto found = functions.find({node.qualified_type(), node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

ModelProto parse_model(const Bytes& file) try {
  ModelProto model;
  bool has_graph = false;
  std::int64_t version = 0;
  for (Message message(file.view); message.next();) {
    if (message.field() == 1) version = message.integer();
    if (message.field() == 8) parse_opset(message.bytes(), model.opset);
    if (message.field() == 2) model.producer = message.bytes();
    if (message.field() == 25) parse_function(file.part(message.bytes()), model);
    if (message.field() != 7) continue;
    model.graph = parse_graph(file.part(message.bytes()), 0);
    has_graph = true;
  }
  if (!has_graph) fail_on_encoding();
  if (version > kNewestFormat) require_known_fields(file.view, "model", version);
  return model;
} catch (const protozero::end_of_buffer_exception&) {
  throw Error("not a valid ONNX model: the file is cut short or damaged", "write or fetch it again");
} catch (const protozero::exception&) {
  fail_on_encoding();
}

SparseTensorProto parse_sparse_parts(const Bytes& bytes) try {
  SparseTensorProto sparse;
  for (Message message(bytes.view); message.next();) {
    if (message.field() == 1) sparse.values = bytes.part(message.bytes());
    if (message.field() == 2) sparse.indices = bytes.part(message.bytes());
    if (message.field() == 3) message.append(sparse.shape);
  }
  return sparse;
} catch (const protozero::exception&) {
  fail_on_encoding();
}

std::vector<std::string> names_used_by(const NodeProto& node) {
  std::vector<std::string> names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
  }
  std::erase(names, "");
  return names;
}

}  // namespace ingot::onnx
