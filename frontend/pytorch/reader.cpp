// A whole program: its stored tensors, the buffers and inputs that it changes, and its outputs.
#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "frontend/pytorch/archive.h"
#include "frontend/pytorch/frame.h"
#include "frontend/pytorch/operators.h"
#include "frontend/pytorch/pytorch.h"

namespace ingot {
namespace pytorch {
namespace {

bool is_stored(const Spec& spec) { return spec.kind != Spec::Kind::user && spec.kind != Spec::Kind::unused; }

class ProgramReader : public ModelReader {
 public:
  explicit ProgramReader(const ModelRequest& request)
      : builder_(request.builder), options_(request.options), path_(request.path) {
    Archive archive(map_file(path_));
    program_ = archive.program();
    require_operators(program_.graph);
    changed_ = changed_inputs(program_.graph);
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      if (program_.outputs[i].updates) changed_.insert(updated_input(i));
    }
    load_tensors(archive);
    for (const std::size_t input : given_inputs(program_)) {
      if (changed_.contains(input)) changed_arguments_.push_back(input);
    }
  }

  std::vector<InputDeclaration> inputs(Builder& sizes) override {
    std::vector<InputDeclaration> declared = declare_given_inputs(sizes, program_);
    for (InputDeclaration& input : declared) input.location = file_location(path_);
    return declared;
  }

  std::vector<std::string> output_names() const override {
    std::set<std::string> taken;
    for (const Argument& input : program_.graph.inputs) taken.insert(input.text);
    std::vector<std::string> names;
    const auto add = [&](std::string name) {
      while (name.empty() || !taken.insert(name).second) name += '_';
      names.push_back(std::move(name));
    };
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      if (is_returned(i)) add(program_.outputs[i].name);
    }
    for (const std::size_t input : changed_arguments_) add(program_.graph.inputs[input].text + "_updated");
    return names;
  }

  std::vector<StoredTensor> stored_tensors() const override { return stored_; }

  Values build(const ModelCall& call) override {
    const auto is_trained = [&](const StoredTensor& tensor) {
      return tensor.is_weight && call.variables.contains(tensor.name);
    };
    Reading reading{{builder_, options_},
                    {builder_, program_, call.arguments},
                    path_,
                    call.is_whole_graph,
                    options_.frozen && std::ranges::any_of(stored_, is_trained)};
    reading.user_inputs = call.user_inputs;
    std::vector<Tensor> stored = mapped(stored_, [&](const StoredTensor& tensor) {
      const Value value = read_stored(builder_, tensor, call.variables);
      if (call.is_whole_graph) builder_.label(value, tensor.name);
      return Tensor(value);
    });
    const Values before = mapped(stored, [&](Tensor tensor) { return tensor.read(builder_); });
    std::vector<Tensor> inputs(program_.inputs.size());
    for (const auto& [input, tensor] : stored_at_) inputs[input] = stored[tensor];
    const std::vector<std::size_t> given = given_inputs(program_);
    for (std::size_t i = 0; i < given.size(); ++i) inputs[given[i]] = Tensor(reading.inputs.arguments()[i]);

    std::vector<Tensor> results = Frame(reading, program_.graph).run(inputs);
    const Values values = mapped(results, [&](Tensor result) { return result ? result.read(builder_) : Value(); });
    Values outputs;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_returned(i)) outputs.push_back(values[i]);
      if (!program_.outputs[i].updates) continue;
      Tensor& target = inputs[updated_input(i)];
      if (!target || !values[i]) fail("the update of '{}' is not a tensor", program_.outputs[i].name);
      const Type type = target.read(builder_).type();
      target.write(builder_, ops::broadcast_to(builder_, builder_.cast(values[i], type.dtype), type.shape));
    }
    for (const std::size_t input : changed_arguments_) outputs.push_back(inputs[input].read(builder_));
    for (std::size_t i = 0; i < stored.size(); ++i) {
      const Value after = stored[i].read(builder_);
      if (after != before[i] && stored_[i].is_state)
        builder_.add_node(op::Write{call.variables.at(stored_[i].name)}, {after});
    }
    return outputs;
  }

 private:
  bool is_returned(std::size_t output) const {
    const Argument::Kind kind = program_.graph.outputs[output].kind;
    return program_.outputs[output].kind == Spec::Kind::user && !program_.outputs[output].updates &&
           kind != Argument::Kind::none && kind != Argument::Kind::text;
  }

  std::size_t updated_input(std::size_t output) const {
    const Spec& update = program_.outputs[output];
    for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
      const Spec& input = program_.inputs[i];
      const std::string& name = input.kind == Spec::Kind::user ? program_.graph.inputs[i].text : input.name;
      if (name == update.name && is_stored(input) == is_stored(update)) return i;
    }
    throw Error(fmt::format("the model updates '{}', which it does not have", update.name), "export it again");
  }

  // Tied tensors become one, under the first of their names.
  void load_tensors(Archive& archive) {
    std::map<std::pair<const std::byte*, std::string>, std::size_t> known;
    for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
      const Spec& spec = program_.inputs[i];
      const bool is_needed = program_.graph.used.contains(program_.graph.inputs[i].text) || changed_.contains(i);
      if (!is_stored(spec) || (!is_needed && spec.kind != Spec::Kind::parameter)) continue;
      const Array array = archive.tensor(spec.name);
      const auto [place, is_new] = known.emplace(
          std::pair(array.data(), array.size() > 0 ? to_string(array.type()) : spec.name), stored_.size());
      if (is_new) stored_.push_back({spec.name, array});
      StoredTensor& tensor = stored_[stored_at_[i] = place->second];
      tensor.is_weight = tensor.is_weight || (spec.kind == Spec::Kind::parameter && is_float(array.dtype()));
      if (!changed_.contains(i)) continue;
      tensor.is_state = true;
      if (archive.overlaps_another(spec.name)) {
        throw Error(fmt::format("the model changes '{}', which shares its memory with another tensor", spec.name),
                    "give it a clone(), and export the model again");
      }
    }
  }

  Builder& builder_;
  const ReadOptions& options_;
  std::string path_;
  Program program_;
  std::set<std::size_t> changed_;  // Positions among the graph's inputs, as are the next and the keys of the last.
  std::vector<std::size_t> changed_arguments_;
  std::vector<StoredTensor> stored_;
  std::map<std::size_t, std::size_t> stored_at_;
};

}  // namespace
}  // namespace pytorch

std::unique_ptr<ModelReader> open_pytorch(const ModelRequest& request) {
  return std::make_unique<pytorch::ProgramReader>(request);
}

}  // namespace ingot
