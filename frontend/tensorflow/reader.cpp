// A whole model: its signatures, and their inputs and outputs.
#include <algorithm>

#include "frontend/common/operations.h"
#include "frontend/tensorflow/call.h"
#include "frontend/tensorflow/stored.h"
#include "frontend/tensorflow/tensorflow.h"

namespace ingot {
namespace tensorflow {
namespace {

// A signature, as a function of its inputs.
struct Entry {
  Signature signature;
  Function function;
  bool is_cut = false;
};

// The user's outputs, if each is a key of the signature or a node of the outermost graph, perhaps with a subscript.
std::optional<std::vector<Endpoint>> chosen_outputs(const SavedModel& model, const Signature& signature,
                                                    const std::vector<std::string>& names) {
  std::vector<Endpoint> chosen;
  for (const std::string& given : names) {
    const std::string name = given.substr(0, given.rfind('['));
    if (std::ranges::count(chosen, name, &Endpoint::key) > 0) continue;
    if (const auto listed = std::ranges::find(signature.outputs, name, &Endpoint::key);
        listed != signature.outputs.end()) {
      chosen.push_back(*listed);
    } else if (std::ranges::count(model.graph.nodes, name.substr(0, name.find(':')), &NodeDef::name) > 0) {
      chosen.push_back({name, parse_port(name)});
    } else {
      return std::nullopt;
    }
  }
  return chosen.empty() ? std::nullopt : std::optional(chosen);
}

Entry entry_for(Contents& contents, Signature signature, const std::vector<std::string>& outputs) {
  if (auto chosen = chosen_outputs(contents.model, signature, outputs)) signature.outputs = std::move(*chosen);
  for (const auto* endpoints : {&signature.inputs, &signature.outputs}) {
    for (const Endpoint& endpoint : *endpoints) {
      if (endpoint.port.node.empty())
        throw reader::Refusal(Error(fmt::format("'{}' is sparse or ragged, which is not supported", endpoint.key)));
    }
  }
  Function function = contents.library.cut(contents.model.graph.nodes, mapped(signature.inputs, &Endpoint::port),
                                           mapped(signature.outputs, &Endpoint::port), signature.effects);
  return {std::move(signature), std::move(function), !outputs.empty()};
}

class SignatureReader : public ModelReader {
 public:
  SignatureReader(ModelRequest request, std::shared_ptr<Contents> contents, Signature signature)
      : request_(std::move(request)), contents_(std::move(contents)), signature_(std::move(signature)) {}

  std::vector<InputDeclaration> inputs(Builder& sizes) override {
    const auto has_open_batch = [](const Endpoint& input) {
      return input.shape && !input.shape->empty() && input.shape->front() < 0;
    };
    const bool is_alone = std::ranges::count_if(signature_.inputs, has_open_batch) == 1;
    std::set<std::string> names;
    return mapped(signature_.inputs, [&](const Endpoint& endpoint) {
      if (!names.insert(endpoint.key).second) fail_on_damage(fmt::format("two inputs are called '{}'", endpoint.key));
      const auto [dtype, is_complex] = element_type(endpoint.type);
      InputDeclaration input =
          reader::declare_input(sizes, endpoint.key, dtype, endpoint.shape.value_or(Ints()), is_alone);
      if (is_complex) input.type.shape.emplace_back(2);
      input.rank_known = endpoint.shape.has_value();
      input.location = file_location(request_.path);
      return input;
    });
  }

  std::vector<std::string> output_names() const override { return output_names_; }

  std::vector<StoredTensor> stored_tensors() const override {
    std::vector<StoredTensor> tensors;
    for (const auto* stored : {&contents_->variables, &contents_->constants}) {
      for (const auto& [name, tensor] : *stored) tensors.push_back(tensor);
    }
    return tensors;
  }

  Values build(const ModelCall& call) override {
    Builder& builder = request_.builder;
    const Entry entry = entry_for(*contents_, signature_, request_.outputs);
    Reading reading{{builder, request_.options}, *contents_,  request_.path, call.variables, false,
                    call.is_whole_graph,         entry.is_cut};
    reading.user_inputs = call.user_inputs;
    Items arguments;
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      const Endpoint& input = signature_.inputs[i];
      arguments.push_back(element_type(input.type).is_complex ? from_pairs(builder, call.arguments[i])
                                                              : call.arguments[i]);
    }
    const Items results = Frame(reading, entry.function).run(arguments);
    if (reading.lost_effect) reading.refuse_missing();
    Values outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string& key = entry.signature.outputs[i].key;
      // The user may want only values inside a function, which have their labels by now.
      const bool is_wanted = !entry.is_cut || std::ranges::any_of(request_.outputs, [&](const auto& name) {
        return name.starts_with(key);
      });
      if (results[i].kind == Item::Kind::missing && !is_wanted && finds_chosen_outputs(reading)) continue;
      outputs.push_back(output_for(reading, key, results[i]));
      output_names_.push_back(key);
      if (call.is_whole_graph) builder.label(outputs.back(), key);
    }
    return outputs;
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
  bool finds_chosen_outputs(const Reading& reading) const {
    return std::ranges::all_of(request_.outputs, [&](const std::string& name) {
      return reading.builder.has_label(name) || reading.builder.has_label(name.substr(0, name.rfind('[')));
    });
  }

  static Value output_for(Reading& reading, const std::string& key, const Item& item) {
    if (item.kind == Item::Kind::missing) reading.refuse_missing();
    if (item.kind == Item::Kind::reference) return read_variable(reading, item.text);
    if (item.kind != Item::Kind::tensor) {
      throw reader::Refusal(
          Error(fmt::format("the output '{}' is a formatted line, a list or a resource, which is not supported", key),
                "choose the others with " + option(Option::output, {}, "NAME")));
    }
    return item.imaginary ? as_pairs(reading.builder, item) : item.tensor;
  }

  ModelRequest request_;
  std::shared_ptr<Contents> contents_;
  Signature signature_;
  std::vector<std::string> output_names_;  // Once it is built.
};

}  // namespace
}  // namespace tensorflow

std::unique_ptr<ModelReader> open_tensorflow(const ModelRequest& request) {
  using namespace tensorflow;
  const auto contents = std::make_shared<Contents>(read_saved_model(request.path, request.options.on_file));
  std::vector<Entry> entries;
  for (const Signature& signature : contents->model.signatures) {
    try {
      entries.push_back(
          entry_for(*contents, signature, entries.empty() ? request.outputs : std::vector<std::string>()));
    } catch (const reader::Refusal&) {
      continue;  // It is refused again if it is wanted.
    }
  }
  find_stored_tensors(*contents, mapped(entries, [](const Entry& entry) { return &entry.function; }), request);
  return std::make_unique<SignatureReader>(request, contents, contents->model.signatures[0]);
}

}  // namespace ingot
