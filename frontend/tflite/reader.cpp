// A whole model: its signatures, and their inputs and outputs.
#include <algorithm>

#include "frontend/common/operations.h"
#include "frontend/tflite/frame.h"
#include "frontend/tflite/operators.h"
#include "frontend/tflite/tflite.h"

namespace ingot {
namespace tflite {
namespace {

// What the readers of a file's graphs share.
struct Contents {
  explicit Contents(const ModelRequest& request) : model(parse_model(map_file(request.path))), stored(model) {
    const auto main = std::ranges::find(model.signatures, "serving_default", &Signature::key);
    if (main != model.signatures.end()) std::rotate(model.signatures.begin(), main, main + 1);
    if (model.signatures.empty()) model.signatures.push_back({.subgraph = 0});
    std::set<std::string> names = {"", "run"};
    for (std::size_t i = 1; i < model.signatures.size(); ++i) {
      while (!names.insert(model.signatures[i].key).second) model.signatures[i].key += fmt::format("_{}", i);
    }
  }

  Model model;  // Its first signature is the graph `run`, and the keys of the others are their graphs' names.
  Stored stored;
};

// What CALL_ONCE does is done now, and gives the variables their first values.
void initialize_variables(Contents& contents, const ModelRequest& request) {
  for (const std::int64_t index : initializers_of(contents.model)) {
    Builder builder;
    Reading reading{{builder, request.options}, contents.model, contents.stored, request.path, {}, true};
    Frame frame(reading, index);
    const auto operations = mapped(frame.subgraph.operations, [](const Operation& operation) { return &operation; });
    require_operators(contents.model, frame.subgraph, operations);
    frame.run({}, operations);
  }
}

// Those that the tensors depend on, and those that may change state.
std::vector<const Operation*> operations_for(const Subgraph& subgraph, const Ints& wanted) {
  std::set<std::int64_t> needed(wanted.begin(), wanted.end());
  const auto is_needed = [&](std::int64_t index) { return needed.contains(index); };
  const auto is_state = [&](std::int64_t index) { return index != kLeftOut && subgraph.tensors[index].is_variable; };
  std::vector<const Operation*> operations;
  for (auto operation = subgraph.operations.rbegin(); operation != subgraph.operations.rend(); ++operation) {
    const bool has_effects = !own_state_of(subgraph, *operation).empty() || operation->outputs.empty() ||
                             !subgraphs_run_by(*operation).empty() ||
                             std::ranges::any_of(operation->inputs, is_state) ||
                             std::ranges::any_of(operation->outputs, is_state);
    if (!has_effects && std::ranges::none_of(operation->outputs, is_needed)) continue;
    needed.insert(operation->inputs.begin(), operation->inputs.end());
    operations.push_back(&*operation);
  }
  std::ranges::reverse(operations);
  return operations;
}

class SignatureReader : public ModelReader {
 public:
  SignatureReader(const ModelRequest& request, std::shared_ptr<Contents> contents, const Signature& signature)
      : request_(request),
        contents_(std::move(contents)),
        signature_(signature),
        subgraph_(contents_->model.subgraph(signature.subgraph)) {
    for (std::int64_t i = 0; i < std::ssize(subgraph_.tensors); ++i) named_[subgraph_.tensors[i].name] = i;
    named_.insert(signature.outputs.begin(), signature.outputs.end());
    outputs_ = chosen_outputs().value_or(subgraph_.outputs);
    operations_ = operations_for(subgraph_, outputs_);
  }

  std::vector<InputDeclaration> inputs(Builder& sizes) override {
    require_operators(contents_->model, subgraph_, operations_);
    if (std::set(subgraph_.inputs.begin(), subgraph_.inputs.end()).size() != subgraph_.inputs.size())
      fail_on_damage("it lists an input twice");
    return mapped(subgraph_.inputs, [&](std::int64_t index) {
      const Tensor& tensor = subgraph_.tensors[index];
      if (tensor.kind == Tensor::Kind::unsupported || tensor.kind == Tensor::Kind::resource || tensor.bits < 8) {
        fail("the input '{}' is {}, which is not supported", tensor.name,
             tensor.bits < 8              ? "packed below a byte"
             : tensor.unsupported.empty() ? "a handle"
                                          : tensor.unsupported);
      }
      InputDeclaration input{tensor.name, {tensor.dtype}, true, file_location(request_.path), tensor.shape};
      for (const std::int64_t size : tensor.signature)
        input.type.shape.push_back(size >= 0 ? Dim(size) : sizes.input_size(size_name(tensor, input.type.rank())));
      if (tensor.kind == Tensor::Kind::complex) input.type.shape.emplace_back(2);
      return input;
    });
  }

  std::vector<std::string> output_names() const override {
    return reader::distinct_names(mapped(outputs_, [&](std::int64_t index) { return subgraph_.tensors[index].name; }));
  }

  std::vector<StoredTensor> stored_tensors() const override { return contents_->stored.all(request_.for_training); }

  Values build(const ModelCall& call) override {
    Reading reading{
        {request_.builder, request_.options}, contents_->model, contents_->stored, request_.path, call.variables};
    reading.user_inputs = call.user_inputs;
    Frame frame(reading, signature_.subgraph);
    frame.run(mapped(call.arguments, [](Value value) { return Held{.values = value}; }), operations_);
    const Values results = mapped(outputs_, [&](std::int64_t index) { return frame.values(index); });
    if (call.is_whole_graph) label_values(frame);
    return results;
  }

  Scales scales() const override {
    Scales scales;
    const auto add = [&](const std::string& name, const Tensor& tensor) {
      if (tensor.quantization.scales.size() == 1) scales[name] = {tensor.scale(), tensor.zero_point()};
    };
    const std::vector<std::string> names = output_names();
    for (std::size_t i = 0; i < names.size(); ++i) add(names[i], subgraph_.tensors[outputs_[i]]);
    for (const std::int64_t index : subgraph_.inputs) add(subgraph_.tensors[index].name, subgraph_.tensors[index]);
    for (const auto& [name, index] : named_) {
      if (std::ranges::count(outputs_, index) > 0) add(name, subgraph_.tensors[index]);
    }
    return scales;
  }

  std::vector<std::string> further_graphs() const override {
    std::vector<std::string> names = mapped(contents_->model.signatures, &Signature::key);
    names.erase(names.begin());
    return names;
  }

  std::unique_ptr<ModelReader> open_graph(const std::string& name, const ModelRequest& request) override {
    const std::vector<Signature>& all = contents_->model.signatures;
    return std::make_unique<SignatureReader>(request, contents_,
                                             *std::ranges::find(all.begin() + 1, all.end(), name, &Signature::key));
  }

 private:
  // Nothing unless each of the user's is a tensor's name, perhaps with a subscript.
  std::optional<Ints> chosen_outputs() const {
    Ints chosen;
    for (const std::string& name : request_.outputs) {
      auto found = named_.find(name);
      if (found == named_.end()) found = named_.find(name.substr(0, name.rfind('[')));
      if (found == named_.end()) return {};
      if (std::ranges::count(chosen, found->second) == 0) chosen.push_back(found->second);
    }
    return chosen.empty() ? std::nullopt : std::optional(chosen);
  }

  // The file does not say that any two open sizes are equal, so each has a name of its own.
  std::string size_name(const Tensor& input, int axis) const {
    const auto has_open_batch = [&](std::int64_t index) {
      const Ints& sizes = subgraph_.tensors[index].signature;
      return !sizes.empty() && sizes[0] < 0;
    };
    if (axis == 0 && input.shape.size() > 1 && std::ranges::count_if(subgraph_.inputs, has_open_batch) == 1)
      return "batch";
    return fmt::format("{}_{}", input.name, axis);
  }

  // A name stands for a tensor's true values. Those of an int8 one cost nodes, so they are made only on request.
  void label_values(Frame& frame) const {
    for (const auto& [name, index] : named_) {
      if (!frame.is_defined(index) || !frame.held(index).resource.empty()) continue;
      const Held& held = frame.held(index);
      if (held.values || !request_.outputs.empty() || !request_.options.states.empty()) {
        request_.builder.label(frame.values(index), name);
      } else if (held.stored.name().empty()) {
        held.stored.definition()->name = name;
      }
    }
  }

  ModelRequest request_;
  std::shared_ptr<Contents> contents_;
  const Signature& signature_;
  const Subgraph& subgraph_;
  std::map<std::string, std::int64_t> named_;  // The tensors by their own names, and the outputs by the signature's.
  Ints outputs_;
  std::vector<const Operation*> operations_;
};

}  // namespace
}  // namespace tflite

std::unique_ptr<ModelReader> open_tflite(const ModelRequest& request) {
  const auto contents = std::make_shared<tflite::Contents>(request);
  tflite::initialize_variables(*contents, request);
  return std::make_unique<tflite::SignatureReader>(request, contents, contents->model.signatures[0]);
}

}  // namespace ingot
