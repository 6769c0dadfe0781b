#include "frontend/tensorflow/saved_model.h"

#include <algorithm>
#include <filesystem>

#include "compiler/support/mapped.h"
#include "frontend/common/protobuf.h"
#include "frontend/tensorflow/tensorflow.h"

namespace ingot::tensorflow {
namespace {

namespace fs = std::filesystem;
using protobuf::all_bytes;
using protobuf::find_bytes;
using protobuf::find_integer;

constexpr const char* kMainFile = "saved_model.pb";

// A GraphDef starts with a node, whose name and operator are strings. No other message that Ingot reads does.
bool starts_as_graph(std::string_view bytes) try {
  const std::string_view node = bytes.starts_with('\x0a') ? find_bytes(bytes, 1) : "";
  return node.starts_with('\x0a') && !find_bytes(node, 2).empty();
} catch (const protozero::exception&) {
  return bytes.starts_with('\x0a');  // It is cut short, as the reader will say.
}

// Its schema's version, and then a graph. A TensorProto may start alike, but goes on with a number or with more sizes.
bool starts_as_saved_model(std::string_view bytes) { return bytes.starts_with("\x08\x01\x12"); }

std::vector<Endpoint> parse_endpoints(std::string_view signature, unsigned field) {
  std::vector<Endpoint> endpoints = mapped(all_bytes(signature, field), [](std::string_view entry) {
    const std::string_view info = find_bytes(entry, 2);
    return Endpoint{std::string(find_bytes(entry, 1)), parse_port(find_bytes(info, 1)), find_integer(info, 2),
                    parse_shape(find_bytes(info, 3))};
  });
  std::ranges::sort(endpoints, {}, &Endpoint::key);
  return endpoints;
}

void parse_signatures(std::string_view meta_graph, SavedModel& model) {
  for (const std::string_view entry : all_bytes(meta_graph, 5)) {
    const std::string_view value = find_bytes(entry, 2);
    Signature signature{std::string(find_bytes(entry, 1)), parse_endpoints(value, 1), parse_endpoints(value, 2)};
    if (signature.key == "__saved_model_init_op" && !signature.outputs.empty())
      model.initializer = signature.outputs[0].port.node;
    if (!signature.key.starts_with("__saved_model_")) model.signatures.push_back(std::move(signature));
  }
  if (model.signatures.empty()) {
    throw Error(
        "the SavedModel has no signature, so nothing says how to call it",
        "save it with tf.saved_model.save(model, path, signatures=f.get_concrete_function(tf.TensorSpec(...))), "
        "or with Keras's model.export(path)");
  }
  std::ranges::sort(model.signatures, {},
                    [](const Signature& each) { return std::pair(each.key != "serving_default", each.key); });
  std::set<std::string> names = {"", "run"};
  for (std::size_t i = 1; i < model.signatures.size(); ++i) {
    while (!names.insert(model.signatures[i].key).second) model.signatures[i].key += fmt::format("_{}", i);
  }
}

void parse_asset(std::string_view asset, SavedModel& model) {
  model.assets[parse_port(find_bytes(find_bytes(asset, 1), 1))] = find_bytes(asset, 2);
}

void parse_collections(std::string_view meta_graph, SavedModel& model) {
  for (const std::string_view asset : all_bytes(meta_graph, 6)) parse_asset(asset, model);
  for (const std::string_view entry : all_bytes(meta_graph, 4)) {
    const std::string_view key = find_bytes(entry, 1), value = find_bytes(entry, 2);
    if (key == "saved_model_main_op" || key == "legacy_init_op")
      model.initializer = parse_port(find_bytes(find_bytes(value, 1), 1)).node;
    if (key == "saved_model_assets") {
      for (const std::string_view any : all_bytes(find_bytes(value, 5), 1)) parse_asset(find_bytes(any, 2), model);
    }
    if (key != "trainable_variables") continue;
    for (const std::string_view variable : all_bytes(find_bytes(value, 2), 1))
      model.trainable.insert(parse_port(find_bytes(variable, 1)).node);
  }
  const std::vector<std::string_view> objects = all_bytes(find_bytes(meta_graph, 7), 1);
  for (std::size_t i = 0; i < objects.size(); ++i) {
    if (find_integer(find_bytes(objects[i], 7), 3) != 0) model.trainable_objects.insert(i);
  }
}

void parse_meta_graph(SavedModel& model) {
  const std::vector<std::string_view> all = all_bytes(model.file.view, 2);
  if (all.empty()) fail_on_damage("it has no graph");
  const auto serves = [](std::string_view each) {
    return all_bytes(find_bytes(each, 1), 4) == std::vector<std::string_view>{"serve"};
  };
  const auto found = std::ranges::find_if(all, serves);
  const std::string_view chosen = found == all.end() ? all[0] : *found, saver = find_bytes(chosen, 3);
  model.graph = parse_graph(find_bytes(chosen, 2));
  model.checkpoint_name = parse_port(find_bytes(saver, 1));
  model.restorer = parse_port(find_bytes(saver, 3)).node;
  parse_collections(chosen, model);
  parse_signatures(chosen, model);
}

Endpoint placeholder_of(const NodeDef& node, std::int64_t producer) {
  const Ints& types = node.attribute("dtype").integers;
  const std::vector<DeclaredShape>& shapes = node.attribute("shape").shapes;
  // Until this version, a scalar's shape stood for an unknown one.
  constexpr std::int64_t kFirstWithScalars = 22;
  const bool is_unknown = shapes.empty() || (shapes[0] == Ints() && producer < kFirstWithScalars);
  return {node.name, {node.name}, types.empty() ? 0 : types[0], is_unknown ? std::nullopt : shapes[0]};
}

Signature signature_of_frozen(const GraphDef& graph) {
  std::set<std::string_view> read;
  for (const NodeDef& node : graph.nodes) {
    for (const Port& input : node.inputs) read.insert(input.node);
    read.insert(node.after.begin(), node.after.end());
  }
  Signature signature;
  for (const NodeDef& node : graph.nodes) {
    if (node.op == "Placeholder" || node.op == "PlaceholderV2") {
      signature.inputs.push_back(placeholder_of(node, graph.producer));
    } else if (node.op == "NoOp" || node.op == "Assert" || node.op == "PrintV2") {
      if (!read.contains(node.name)) signature.effects.push_back(node.name);
    } else if (!read.contains(node.name) && !node.inputs.empty()) {
      signature.outputs.push_back({node.name, {node.name}});
    }
  }
  // A loop or a branch leaves ends that its caller had no use for.
  const auto is_loose_end = [&](const NodeDef& node) {
    return node.op == "Exit" || node.op == "Switch" || node.name.ends_with("/switch_t") ||
           node.name.ends_with("/switch_f");
  };
  std::set<std::string_view> loose;
  for (const NodeDef& node : graph.nodes) {
    if (is_loose_end(node)) loose.insert(node.name);
  }
  const auto is_loose = [&](const Endpoint& output) { return loose.contains(output.key); };
  if (!std::ranges::all_of(signature.outputs, is_loose)) std::erase_if(signature.outputs, is_loose);
  if (signature.outputs.empty() && signature.effects.empty()) fail_on_damage("it computes nothing");
  return signature;
}

}  // namespace

SavedModel read_saved_model(const std::string& path, const std::function<void(const std::string&)>& on_file) try {
  std::error_code ignored;
  const std::string file = fs::is_directory(path, ignored) ? text_of(fs::path(path) / kMainFile) : path;
  if (on_file) on_file(file);
  SavedModel model{.file = map_file(file), .variables = path_beside(file, "variables/variables")};
  if (model.file.view.starts_with('\x0a')) {
    model.graph = parse_graph(model.file.view);
    model.signatures = {signature_of_frozen(model.graph)};
  } else {
    parse_meta_graph(model);
  }
  return model;
} catch (const protozero::exception&) {
  fail_on_damage();
}

std::set<std::string> keys_of_objects(std::string_view object_graph, const std::set<std::size_t>& objects) {
  std::set<std::string> keys;
  const std::vector<std::string_view> all = all_bytes(object_graph, 1);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!objects.contains(i)) continue;
    for (const std::string_view attribute : all_bytes(all[i], 2)) keys.emplace(find_bytes(attribute, 3));
  }
  return keys;
}

}  // namespace ingot::tensorflow

namespace ingot {

bool is_tensorflow_model(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return fs::is_regular_file(fs::path(path) / tensorflow::kMainFile, ignored);
  if (extension_of(path) != ".pb") return false;
  if (fs::path(path).filename() == tensorflow::kMainFile || !fs::is_regular_file(path, ignored)) return true;
  const Bytes file = map_file(path);
  return tensorflow::starts_as_graph(file.view) || tensorflow::starts_as_saved_model(file.view);
}

}  // namespace ingot
