#include "frontend/tensorflow/stored.h"

#include <algorithm>
#include <protozero/exception.hpp>

#include "compiler/ops/strings.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

struct Use {
  Role role = Role::none;
  bool is_written = false;
};

// By a variable's or a constant's name, or by a colon and an argument's place.
using Uses = std::map<std::string, Use>;

bool is_variable_node(const NodeDef& node) { return node.op == "VarHandleOp" || node.op == "VariableV2"; }

Role role_in(const NodeDef& node, std::size_t input) {
  const auto is_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return node.op.starts_with(start); });
  };
  if (is_any({"FusedBatchNorm"})) return input < 3 ? Role::parameter : Role::data;
  if (is_any({"Conv", "DepthwiseConv", "MatMul", "BatchMatMul", "Einsum", "BiasAdd", "Gather", "ResourceGather"}))
    return Role::parameter;
  return is_any({"Add", "Mul", "Sub", "RealDiv", "Neg", "ConcatV2"}) ? Role::arithmetic : Role::setting;
}

// Follows each variable and constant through the nodes that only pass it on.
class UseFinder {
 public:
  explicit UseFinder(Library& library) : library_(library) {}

  Uses find(const Function& function, bool is_outermost) {
    Uses uses;
    std::map<Port, std::string> origins;
    for (std::size_t i = 0; i < function.arguments.size(); ++i)
      origins[{function.arguments[i]}] = fmt::format(":{}", i);
    for (const NodeDef& node : function.nodes) {
      const auto inputs = mapped(node.inputs, [&](const Port& port) { return origins[{port.node, {}, port.index}]; });
      if (is_variable_node(node)) uses[origins[{node.name}] = variable_named_by(node)];
      if (node.op == "Const" && is_outermost) origins[{node.name}] = node.name;
      const Operator* row = find_operator(node.op);
      const int writes = row == nullptr ? 0 : row->writes;
      static const std::set<std::string_view> kViews = {"Identity",   "ReadVariableOp", "Cast",   "Reshape",
                                                        "ExpandDims", "Transpose",      "Squeeze"};
      const bool passes_all = node.op == "IdentityN" || node.op.ends_with("While"), is_view = kViews.contains(node.op);
      const std::vector<std::string> callees = library_.called_by(node);
      for (std::int64_t i = 0; i < std::ssize(inputs); ++i) {
        if (passes_all || (i == 0 && (is_view || writes > 0))) origins[{node.name, {}, i}] = inputs[i];
        if (callees.empty() && !passes_all && !is_view) merge(uses[inputs[i]], {role_in(node, i), i < writes});
      }
      // The first input of a branch only chooses it.
      const std::size_t skipped = node.op.ends_with("If") || node.op.ends_with("Case") ? 1 : 0;
      for (const std::string& callee : callees) {
        const Uses& inner = uses_in(callee);
        for (std::size_t i = skipped; i < inputs.size(); ++i) {
          if (const auto use = inner.find(fmt::format(":{}", i - skipped)); use != inner.end())
            merge(uses[inputs[i]], use->second);
        }
        for (const auto& [name, use] : inner) {
          if (!name.starts_with(':')) merge(uses[name], use);
        }
      }
    }
    return uses;
  }

  static void merge(Use& use, const Use& other) {
    use = {std::max(use.role, other.role), use.is_written || other.is_written};
  }

 private:
  // A function that calls itself finds its own empty entry, and is refused when it runs.
  const Uses& uses_in(const std::string& name) {
    constexpr int kDeepest = 64;
    const auto [entry, is_new] = functions_.try_emplace(name);
    const reader::Nested nested(depth_);
    if (is_new && depth_ <= kDeepest) entry->second = find(library_[name], false);
    return entry->second;
  }

  Library& library_;
  std::map<std::string, Uses> functions_;
  int depth_ = 0;
};

// False if an operator that Ingot lacks has kept something from happening.
bool run_for_first_values(Contents& contents, const ModelRequest& request, const std::string& node,
                          const std::map<Port, std::string>& fed) {
  if (node.empty()) return true;
  Builder builder;
  Reading reading{{builder, request.options}, contents, request.path, {}, true};
  const Function function = contents.library.cut(contents.model.graph.nodes,
                                                 mapped(fed, [](const auto& each) { return each.first; }), {}, {node});
  Frame(reading, function).run(mapped(fed, [&](const auto& each) {
    return Item(ops::text_scalar(builder, each.second));
  }));
  if (reading.missing.contains("Restore") || reading.missing.contains("RestoreSlice"))
    throw Error("the variables are in TensorFlow's first checkpoint format",
                "load the model in TensorFlow, and save it again");
  return !reading.lost_effect;
}

std::set<std::string> trainable_keys(Contents& contents) try {
  if (!contents.checkpoint) return {};
  return keys_of_objects(contents.checkpoint->text("_CHECKPOINTABLE_OBJECT_GRAPH"), contents.model.trainable_objects);
} catch (const protozero::exception&) {
  fail_on_damage("its checkpoint's graph of objects cannot be read");
}

void require_declared_type(const NodeDef& node, const Array& value) {
  const std::vector<DeclaredShape>& shapes = node.attribute("shape").shapes;
  const Ints& types = node.attribute("dtype").integers;
  const auto fits = [](std::int64_t declared, std::int64_t size) { return declared < 0 || declared == size; };
  const bool is_stated = !shapes.empty() && shapes[0];
  if ((is_stated && !std::ranges::equal(*shapes[0], value.shape(), fits)) ||
      (!types.empty() && element_type(types[0]).dtype != value.dtype())) {
    throw Error(fmt::format("the variable '{}' cannot be {}, so the variables are those of another model", node.name,
                            to_string(value.type())),
                "copy the whole folder of the model again, or save it again");
  }
}

}  // namespace

void find_stored_tensors(Contents& contents, const std::vector<const Function*>& signatures,
                         const ModelRequest& request) {
  const SavedModel& model = contents.model;
  Uses uses;
  UseFinder finder(contents.library);
  for (const Function* signature : signatures) {
    for (const auto& [name, use] : finder.find(*signature, true)) UseFinder::merge(uses[name], use);
  }
  const bool has_variables = std::ranges::any_of(model.graph.nodes, [&](const NodeDef& node) {
    return is_variable_node(node) && uses.contains(variable_named_by(node));
  });
  const auto is_table = [](const NodeDef& node) { return node.op.find("HashTable") != std::string::npos; };
  if (has_variables || std::ranges::any_of(model.graph.nodes, is_table)) {
    const bool is_restored = run_for_first_values(contents, request, model.restorer, {{model.checkpoint_name, ""}});
    // A table that may lack entries is refused where it is used.
    if (!run_for_first_values(contents, request, model.initializer, model.assets) || !is_restored)
      contents.tables.clear();
  }
  std::erase_if(contents.variables, [&](const auto& variable) { return !uses.contains(variable.first); });
  const std::set<std::string> keys = request.for_training ? trainable_keys(contents) : std::set<std::string>();
  for (const NodeDef& node : model.graph.nodes) {
    if (const auto found = contents.variables.find(variable_named_by(node));
        is_variable_node(node) && found != contents.variables.end()) {
      auto& [name, variable] = *found;
      require_declared_type(node, variable.value);
      variable.is_state = uses[name].is_written;
      variable.is_weight = is_float(variable.value.dtype()) &&
                           (model.trainable.contains(node.name) || keys.contains(contents.keys[name]));
    }
    const Ints& types = node.attribute("dtype").integers;
    const auto type = types.empty() ? std::nullopt : find_element_type(types[0]);
    if (!request.for_training || node.op != "Const" || !uses.contains(node.name) || !type || !is_float(type->dtype) ||
        type->is_complex)
      continue;
    StoredTensor& constant = contents.constants[node.name];
    constant = {node.name, parse_tensor(model.file.part(node.attribute("value").tensor)).whole()};
    // Beside variables, a constant is nothing that was learnt.
    classify(constant, node.name, has_variables ? std::min(uses[node.name].role, Role::data) : uses[node.name].role);
  }
}

}  // namespace ingot::tensorflow
