#include "frontend/onnx/weights.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/support/error.h"
#include "frontend/arrays/arrays.h"

namespace ingot::onnx {
namespace {

using Roles = std::unordered_map<std::string, Role>;
using Names = std::set<std::string_view>;

struct InputRange {
  std::size_t first;
  std::size_t last = SIZE_MAX;
};

// clang-format off
const std::map<std::string_view, InputRange> kSettings = {
    {"Attention", {3, 3}}, {"BatchNormalization", {3}}, {"Clip", {1}}, {"DequantizeLinear", {1}}, {"Dropout", {1}},
    {"GRU", {4}}, {"LSTM", {4, 6}}, {"MaxRoiPool", {1}}, {"MelWeightMatrix", {0}}, {"NegativeLogLikelihoodLoss", {1}},
    {"NonMaxSuppression", {2}}, {"OneHot", {1}}, {"Pad", {1}}, {"Pow", {1}}, {"QLinearConv", {1}},
    {"QLinearMatMul", {1}}, {"QuantizeLinear", {1}}, {"RNN", {4}}, {"Range", {0}}, {"Resize", {1}}, {"RoiAlign", {1}},
    {"RotaryEmbedding", {1}}, {"STFT", {1}}, {"SoftmaxCrossEntropyLoss", {1}}, {"Upsample", {1}}};
// ONNX Runtime's operators that are not quantised, with the first of their inputs that are settings.
const std::map<std::string_view, std::size_t> kFusedLayers = {
    {"Attention", 3}, {"BiasAdd", 3}, {"BiasGelu", 2}, {"BiasSplitGelu", 2}, {"CausalConvWithState", 3},
    {"EmbedLayerNormalization", 7}, {"FastGelu", 2}, {"FusedConv", 4}, {"FusedGemm", 3}, {"FusedMatMul", 2},
    {"GatedAdd", 3}, {"GatedRMSNorm", 3}, {"GroupQueryAttention", 3}, {"LinearAttention", 6},
    {"LinearAttentionGate", 4}, {"MoE", 8}, {"MultiHeadAttention", 4}, {"SkipLayerNormalization", 5},
    {"SkipSimplifiedLayerNormalization", 4}, {"TransposeMatMul", 2}};

// No gradient comes back through these.
const Names kSteps = {
    "ArgMax", "ArgMin", "Bernoulli", "Ceil", "Equal", "EyeLike", "Floor", "Greater", "GreaterOrEqual", "Hardmax",
    "IsInf", "IsNaN", "Less", "LessOrEqual", "Multinomial", "NonZero", "RandomNormalLike", "RandomUniformLike",
    "Round", "Shape", "Sign", "Size"};
// These hand the role of their result on to their inputs.
const Names kViews = {"Cast",  "CastLike", "Concat",  "Expand", "Flatten",   "Identity", "Reshape",
                      "Slice", "Split",    "Squeeze", "Tile",   "Transpose", "Unsqueeze"};
const Names kLayers = {
    "BatchNormalization", "Conv", "ConvTranspose", "DeformConv", "Einsum", "GRU", "Gemm", "GroupNormalization",
    "InstanceNormalization", "LSTM", "LayerNormalization", "MatMul", "PRelu", "RMSNormalization", "RNN",
    "SimplifiedLayerNormalization"};
// clang-format on

bool is_layer_node(const NodeProto& node) {
  return node.domain == "com.microsoft" ? kFusedLayers.contains(node.op_type) : kLayers.contains(node.op_type);
}

bool casts_to_integers(const NodeProto& node) {
  if (node.op_type != "Cast") return false;
  const auto to = std::ranges::find(node.attributes, "to", &AttributeProto::name);
  if (to == node.attributes.end() || to->integers.empty()) return false;
  try {
    return !holds_reals(dtype_from_onnx(to->integers[0]));
  } catch (const Error&) {
    return true;  // The importer refuses it.
  }
}

bool is_training_batch_norm(const NodeProto& node) {
  if (node.qualified_type() != "BatchNormalization" || node.inputs.size() < 5) return false;
  const auto mode = std::ranges::find(node.attributes, "training_mode", &AttributeProto::name);
  return mode == node.attributes.end() ? node.outputs.size() > 1 : mode->integers != Ints{0};
}

class Finder {
 public:
  Finder(ModelProto& model, const std::function<Array(const Initializer&)>& read) : model_(model), read_(read) {}

  std::vector<StoredTensor> run() {
    name_initializers(model_.graph);
    find_input_scaling(model_.graph);
    trace(model_.graph);
    return std::move(tensors_);
  }

 private:
  // One that cannot be read is an error only where something uses it.
  std::optional<Array> floats(const Initializer& initializer) const {
    try {
      Array array = read_(initializer);
      return is_float(array.dtype()) ? std::optional(std::move(array)) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // PyTorch stores the ones and zeros of fresh layers once, and gives the others an Identity, as for tied weights.
  void separate_equal_tensors(GraphProto& graph) const {
    std::unordered_map<std::string, std::size_t> places;
    for (std::size_t i = 0; i < graph.initializers.size(); ++i) places[graph.initializers[i].name] = i;
    std::vector<NodeProto> kept;
    for (NodeProto& node : graph.nodes) {
      const bool is_alias = node.qualified_type() == "Identity" && node.inputs.size() == 1 &&
                            node.outputs.size() == 1 && places.contains(node.inputs[0]);
      const auto array = is_alias ? floats(graph.initializers[places[node.inputs[0]]]) : std::nullopt;
      if (array && is_uniform(*array)) {
        Initializer copy = graph.initializers[places[node.inputs[0]]];
        copy.name = node.outputs[0];
        graph.initializers.push_back(std::move(copy));
      } else {
        kept.push_back(std::move(node));
      }
    }
    graph.nodes = std::move(kept);
  }

  // Fresh statistics equal each other, and fresh biases and scales, so some exporters store them all once.
  void separate_statistics(GraphProto& graph) const {
    std::unordered_map<std::string, int> uses;
    for (const NodeProto& node : graph.nodes) {
      for (const std::string& input : node.inputs) ++uses[input];
    }
    for (NodeProto& node : graph.nodes) {
      for (std::size_t i = 3; i < 5 && is_training_batch_norm(node); ++i) {
        const auto shared = std::ranges::find(graph.initializers, node.inputs[i], &Initializer::name);
        if (uses[node.inputs[i]] < 2 || shared == graph.initializers.end() || is_layer_called_again(graph, node, i))
          continue;
        Initializer copy = *shared;
        copy.name = node.inputs[i] = node.display_name() + (i == 3 ? ".running_mean" : ".running_var");
        graph.initializers.push_back(std::move(copy));
      }
    }
  }

  // Whether the statistic is shared only by calls of one layer, which shows in its having moved from its first value.
  bool is_layer_called_again(const GraphProto& graph, const NodeProto& node, std::size_t input) const {
    const auto array = floats(*std::ranges::find(graph.initializers, node.inputs[input], &Initializer::name));
    return !array || !is_uniform(*array);
  }

  // Finds the constants that shift and scale the model's inputs on their way to its first layers.
  void find_input_scaling(const GraphProto& graph) {
    Names constant, raw, reaches_layer;
    std::map<std::string_view, int> long_axes;
    for (const Initializer& initializer : graph.initializers) {
      constant.insert(initializer.name);
      if (const auto array = floats(initializer))
        long_axes[initializer.name] =
            static_cast<int>(std::ranges::count_if(array->shape(), [](auto size) { return size > 1; }));
    }
    for (const ValueInfoProto& input : graph.inputs) {
      if (!constant.contains(input.name)) raw.insert(input.name);
    }
    const Names inputs = raw;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const bool is_layer = is_layer_node(*node) || model_.function_for(*node) != nullptr;
      if (is_layer ||
          std::ranges::any_of(node->outputs, [&](const auto& name) { return reaches_layer.contains(name); }))
        reaches_layer.insert(node->inputs.begin(), node->inputs.end());
    }
    for (const NodeProto& node : graph.nodes) {
      const std::string& type = node.op_type;
      if (std::ranges::all_of(node.inputs, [&](const auto& name) { return constant.contains(name); }))
        constant.insert(node.outputs.begin(), node.outputs.end());
      if (node.inputs.empty() || node.outputs.empty()) continue;
      if ((kViews.contains(type) || type == "Resize" || type == "Pad") && raw.contains(node.inputs[0]))
        raw.insert(node.outputs.begin(), node.outputs.end());
      const bool undoes = type == "Sub" || type == "Div";
      if ((!undoes && type != "Add" && type != "Mul") || node.inputs.size() != 2) continue;
      const std::size_t side = raw.contains(node.inputs[0]) ? 1 : 0;
      const std::string &data = node.inputs[1 - side], &factor = node.inputs[side];
      // One that varies along several axes is a mean image, or else learnt: positions, or the centres of clusters.
      const bool is_scaling = long_axes[factor] <= 1 || (undoes && inputs.contains(data));
      if (!raw.contains(data) || !constant.contains(factor) || !is_scaling) continue;
      raw.insert(node.outputs[0]);
      if (reaches_layer.contains(node.outputs[0])) input_scaling_.emplace(&node, side);
    }
  }

  void name_initializers(GraphProto& graph) {
    separate_equal_tensors(graph);
    separate_statistics(graph);
    for (Initializer& initializer : graph.initializers) {
      const std::optional<Array> array = floats(initializer);
      if (!array || initializer.name.empty()) continue;
      // Two subgraphs may use one name.
      initializer.unique_name = initializer.name;
      for (int i = 2; !places_.emplace(initializer.unique_name, tensors_.size()).second; ++i)
        initializer.unique_name = fmt::format("{}_{}", initializer.name, i);
      tensors_.push_back({initializer.unique_name, *array});
    }
    for (const NodeProto& node : graph.nodes) {
      for (const AttributeProto& attribute : node.attributes) {
        if (attribute.graph) name_initializers(*attribute.graph);
      }
    }
  }

  // The roles of the function's inputs, as far as its body shows them.
  const std::vector<Role>& roles_in(const FunctionProto& function) {
    // A function that calls itself finds its own empty entry, and the importer refuses it later.
    const auto [entry, is_new] = functions_.try_emplace(&function);
    if (!is_new || depth_ > kDeepestNesting) return entry->second;
    GraphProto body = function.body;
    Roles roles = trace(body);
    for (const ValueInfoProto& input : body.inputs) entry->second.push_back(roles[input.name]);
    return entry->second;
  }

  // `products` are the values that layers and functions give, to which a bias may be added.
  Role role_of(const NodeProto& node, std::size_t input, Role result, const Names& products) {
    if (const FunctionProto* function = model_.function_for(node)) {
      const std::vector<Role>& roles = roles_in(*function);
      return input < roles.size() ? roles[input] : Role::none;
    }
    const std::string& type = node.op_type;
    if (kSteps.contains(type) || casts_to_integers(node)) return Role::none;
    if (is_training_batch_norm(node) && input >= 3) return Role::statistic;
    if (is_setting(node, input)) return kLayers.contains(type) ? Role::data : Role::setting;
    if (input_scaling_.contains({&node, input})) return Role::data;
    if (kViews.contains(type)) return type == "CastLike" && input > 0 ? Role::none : result;
    const bool is_bias = type == "Add" && node.inputs.size() == 2 && products.contains(node.inputs[1 - input]);
    if (is_bias) return Role::bias;
    if (is_layer_node(node)) return Role::parameter;
    // What only goes into a setting is one too, unless a layer or an embedding gives it, as an encoder gives a state.
    if (result > Role::statistic || type == "Gather") return Role::arithmetic;
    return result >= Role::data ? Role::data : Role::setting;
  }

  // Works back from the graph's outputs.
  Roles trace(GraphProto& graph) {
    ++depth_;
    Names products;
    for (const NodeProto& node : graph.nodes) {
      if (node.inputs.empty() || node.outputs.empty()) continue;
      const bool passes_one_on = kViews.contains(node.op_type) && products.contains(node.inputs[0]);
      if (is_layer_node(node) || model_.function_for(node) != nullptr || passes_one_on)
        products.insert(node.outputs[0]);
    }
    Roles roles;
    const auto raise = [&](const std::string& name, Role role) {
      if (!name.empty()) roles[name] = std::max(roles[name], role);
    };
    for (const std::string& output : graph.outputs) raise(output, Role::arithmetic);
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      Role result = Role::none;
      for (const std::string& output : node->outputs) result = std::max(result, roles[output]);
      if (result == Role::none) continue;
      for (std::size_t i = 0; i < node->inputs.size(); ++i) raise(node->inputs[i], role_of(*node, i, result, products));
      for (const AttributeProto& attribute : node->attributes) {
        if (!attribute.graph) continue;
        Roles inner = trace(*attribute.graph);
        for (const std::string& name : attribute.graph->captures) raise(name, inner[name]);
      }
    }
    for (Initializer& initializer : graph.initializers) {
      if (initializer.unique_name.empty()) continue;
      StoredTensor& stored = tensors_[places_.at(initializer.unique_name)];
      classify(stored, initializer.name, roles[initializer.name]);
      initializer.is_weight = stored.is_weight;
      initializer.is_running = stored.is_running;
    }
    --depth_;
    return roles;
  }

  ModelProto& model_;
  const std::function<Array(const Initializer&)>& read_;
  std::vector<StoredTensor> tensors_;
  std::unordered_map<std::string, std::size_t> places_;  // In `tensors_`.
  std::map<const FunctionProto*, std::vector<Role>> functions_;
  std::set<std::pair<const NodeProto*, std::size_t>> input_scaling_;  // Each is a node and one of its inputs.
  int depth_ = 0;
};

}  // namespace

bool is_setting(const NodeProto& node, std::size_t input) {
  if (node.domain == "com.microsoft") {
    const auto layer = kFusedLayers.find(node.op_type);
    // The floats of the others are scales, or tables of angles.
    return input >= (layer != kFusedLayers.end() ? layer->second : 1);
  }
  const auto found = kSettings.find(node.op_type);
  if (found == kSettings.end() || !node.domain.empty()) return false;
  return input >= found->second.first && input <= found->second.last;
}

std::vector<StoredTensor> find_weights(ModelProto& model, const std::function<Array(const Initializer&)>& read) {
  return Finder(model, read).run();
}

}  // namespace ingot::onnx
