#include "frontend/onnx/readable.h"

#include <algorithm>

#include "compiler/support/limits.h"
#include "frontend/onnx/onnx.h"

namespace ingot::onnx {
namespace {

using IsSupported = std::function<bool(const std::string&)>;

std::string describe_nodes(const std::string& type, const std::vector<const NodeProto*>& nodes) {
  constexpr std::size_t kMostNamed = 8;
  std::string text = type + " at";
  for (std::size_t i = 0; i < std::min(nodes.size(), kMostNamed); ++i)
    text += fmt::format("{} '{}'", i > 0 ? "," : "", nodes[i]->display_name());
  if (nodes.size() > kMostNamed) text += fmt::format(" and {} more", nodes.size() - kMostNamed);
  // In another domain, a name that is near a standard one is no slip.
  const std::string nearest = nodes[0]->domain.empty() ? suggest(type, onnx_operator_names()) : "";
  return nearest.empty() ? text : fmt::format("{}: {}", text, nearest);
}

// Measures graphs as they will be once inlined, visiting each function once.
class Inlining {
 public:
  struct Size {
    std::int64_t nodes = 0;
    int depth = 0;
  };

  Inlining(const ModelProto& model, const IsSupported& is_supported) : model_(model), is_supported_(is_supported) {}

  Size measure(const GraphProto& graph, int depth) {
    require_depth(depth);
    Size size;
    const auto add = [&](const Size& inner, int copies) {
      size = {size.nodes + copies * inner.nodes, std::max(size.depth, inner.depth + 1)};
    };
    for (const NodeProto& node : graph.nodes) {
      ++size.nodes;
      for (const AttributeProto& attribute : node.attributes) {
        // A loop's body is built once more to learn its types.
        if (attribute.graph) add(measure(*attribute.graph, depth + 1), attribute.name == "body" ? 2 : 1);
      }
      if (const FunctionProto* function = model_.function_for(node); function && !is_supported_(node.qualified_type()))
        add(measure(*function, node, depth + 1), 1);
      if (size.nodes > kMostGraphNodes) throw too_many_nodes();
    }
    require_depth(depth + size.depth);
    return size;
  }

 private:
  static void require_depth(int depth) {
    if (depth > kDeepestNesting) fail("the model's graphs and functions are nested more than {} deep", kDeepestNesting);
  }

  Size measure(const FunctionProto& function, const NodeProto& call, int depth) {
    const auto [entry, is_new] = functions_.try_emplace(&function);
    if (is_new) entry->second = measure(function.body, depth);
    if (!entry->second) fail("the function {} calls itself, directly or through others", call.op_type);
    return *entry->second;
  }

  const ModelProto& model_;
  const IsSupported& is_supported_;
  std::map<const FunctionProto*, std::optional<Size>> functions_;  // Nothing while one is being measured.
};

}  // namespace

void require_operators(const ModelProto& model, const IsSupported& is_supported) {
  std::map<std::string, std::vector<const NodeProto*>> missing;
  std::set<const FunctionProto*> called;
  std::vector<const GraphProto*> pending = {&model.graph};
  const auto add_graphs = [&](const std::vector<AttributeProto>& attributes) {
    for (const AttributeProto& attribute : attributes) {
      if (attribute.graph) pending.push_back(attribute.graph.get());
    }
  };
  while (!pending.empty()) {
    const GraphProto& graph = *pending.back();
    pending.pop_back();
    for (const NodeProto& node : graph.nodes) {
      add_graphs(node.attributes);
      if (is_supported(node.qualified_type())) continue;
      const FunctionProto* function = model.function_for(node);
      if (function == nullptr) {
        missing[node.qualified_type()].push_back(&node);
      } else if (called.insert(function).second) {
        pending.push_back(&function->body);
        add_graphs(function->defaults);
      }
    }
  }
  if (missing.empty()) return;
  std::string list;
  std::string places;
  for (const auto& [type, nodes] : missing) {
    list += fmt::format("{}{}{}", list.empty() ? "" : ", ", type,
                        nodes.size() > 1 ? fmt::format(" ({} nodes)", nodes.size()) : "");
    places += describe_nodes(type, nodes) + "\n    ";
  }
  throw Error(fmt::format("unsupported ONNX operator{}: {}", missing.size() > 1 ? "s" : "", list),
              places + "stop before that part with " + option(Option::output, {}, "NAME") +
                  ", or export it in simpler operators; "
                  "docs/reference/operators.md lists what is read");
}

void require_modest_size(const ModelProto& model, const IsSupported& is_supported) {
  Inlining(model, is_supported).measure(model.graph, 0);
}

}  // namespace ingot::onnx
