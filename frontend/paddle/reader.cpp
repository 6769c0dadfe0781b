// A whole model: its files, its feeds and its fetches.
#include <algorithm>
#include <filesystem>

#include "compiler/ops/movement.h"
#include "frontend/common/files.h"
#include "frontend/common/operations.h"
#include "frontend/paddle/frame.h"
#include "frontend/paddle/paddle.h"
#include "frontend/paddle/parameters.h"

namespace ingot {
namespace paddle {
namespace {

namespace fs = std::filesystem;

bool is_program_file(const std::string& path) {
  if (extension_of(path) == ".pdmodel") return true;
  if (std::error_code ignored; extension_of(path) != ".json" || !fs::is_regular_file(path, ignored)) return false;
  constexpr std::size_t kSearched = 256;
  const Bytes file = map_file(path);
  const auto has_mark = [](std::string_view part) {
    return part.find(R"("base_code")") != part.npos && part.find(R"("pir")") != part.npos;
  };
  return has_mark(file.view.substr(0, kSearched)) ||
         has_mark(file.view.substr(file.view.size() - std::min(file.view.size(), kSearched)));
}

// By their stems. Of two with one stem, the newer format wins.
std::map<std::string, std::string> programs_in(const fs::path& folder) {
  std::map<std::string, std::string> programs;
  std::error_code error;
  for (fs::directory_iterator item(folder, error); item != fs::directory_iterator(); item.increment(error)) {
    const std::string path = text_of(item->path());
    if (is_program_file(path) && (!programs.contains(stem_of(path)) || extension_of(path) == ".json"))
      programs[stem_of(path)] = path;
  }
  return programs;
}

std::string program_file(const std::string& path) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) return path;
  const std::map<std::string, std::string> programs = programs_in(path);
  if (programs.size() == 1) return programs.begin()->second;
  throw Error("the folder has several Paddle programs",
              "give one of them: " +
                  join(mapped(programs, [](const auto& each) { return text_of(fs::path(each.second).filename()); })));
}

void note_missing(const Operation& operation, std::map<std::string, std::string>& missing) {
  if (find_operator(operation.op) == nullptr) missing.emplace(operation.written_op, operation.layer);
  for (const Operations& block : operation.blocks) {
    for (const Operation& inner : block) note_missing(inner, missing);
  }
}

bool has_effect(const Operation& operation) {
  const auto any_in = [](const Operations& block) { return std::ranges::any_of(block, has_effect); };
  return operation.op == "assert" || std::ranges::any_of(operation.blocks, any_in);
}

class ProgramReader : public ModelReader {
 public:
  explicit ProgramReader(const ModelRequest& request) : request_(request) {
    const std::string path = program_file(request.path);
    if (request.options.on_file) request.options.on_file(path);
    const Bytes file = map_file(path);
    const bool is_old = extension_of(path) != ".json";
    program_ = is_old ? parse_old_program(file.view) : parse_json_program(file.view);
    program_.is_old = is_old;
    if (program_.fetches.empty())
      throw Error("the program fetches nothing",
                  "save the model with paddle.jit.save or paddle.static.save_inference_model");
    stored_ = read_parameters(program_, text_of(fs::path(path).replace_extension(".pdiparams")), request);
    outputs_ = chosen_outputs().value_or(program_.fetches);
    find_needed();
  }

  std::vector<InputDeclaration> inputs(Builder& sizes) override {
    std::map<std::string, std::string> missing;
    for (const Operation* operation : needed_) note_missing(*operation, missing);
    if (!missing.empty())
      throw reader::MissingOperators(reader::missing_operators(
          missing, "save the model without them, or end it before them with " + option(Option::output, {}, "NAME")));
    const auto feeds = mapped(program_.feeds, [&](std::size_t variable) { return program_.variables[variable]; });
    const auto has_open_batch = [](const Declared& feed) {
      return feed.shape && !feed.shape->empty() && feed.shape->front() < 0;
    };
    std::set<std::string> names;
    return mapped(feeds, [&](const Declared& feed) {
      if (!feed.dtype || !feed.shape) fail("the input '{}' has a type that Ingot does not have", feed.name);
      if (feed.name.empty() || !names.insert(feed.name).second)
        fail_on_damage("its inputs do not each have a name of their own");
      InputDeclaration input = reader::declare_input(sizes, feed.name, *feed.dtype, *feed.shape,
                                                     std::ranges::count_if(feeds, has_open_batch) == 1);
      input.takes_other_sizes = true;
      input.location = file_location(request_.path);
      return input;
    });
  }

  std::vector<std::string> output_names() const override {
    return reader::distinct_names(mapped(outputs_, &Fetch::name));
  }

  std::vector<StoredTensor> stored_tensors() const override {
    std::map<std::string, StoredTensor> named;
    for (const auto& [variable, tensor] : stored_) named.emplace(tensor.name, tensor);
    return mapped(named, [](const auto& each) { return each.second; });
  }

  Values build(const ModelCall& call) override {
    Builder& builder = request_.builder;
    Reading reading{{builder, request_.options}, program_, stored_, request_.path, call.variables, call.is_whole_graph};
    reading.user_inputs = call.user_inputs;
    for (const Operation* operation : needed_) reading.accesses.add(*operation);
    for (const std::size_t variable : results()) ++reading.accesses.reads[variable];
    Frame frame(reading);
    for (std::size_t i = 0; i < call.arguments.size(); ++i) frame.set(program_.feeds[i], call.arguments[i]);
    for (const Operation* operation : needed_) frame.run(*operation);
    const auto tensor_of = [&](std::size_t variable) {
      const Value value = frame.get(variable).tensor;
      if (!value) fail("the result '{}' is not a tensor", program_.variables[variable].name);
      return value;
    };
    for (const auto& [variable, tensor] : stored_) {
      if (!tensor.is_state) continue;
      const std::string misfit = fmt::format("the parameter '{}' cannot change its type", tensor.name);
      if (tensor_of(variable).dtype() != tensor.value.dtype()) throw Error(misfit);
      builder.add_node(op::Write{call.variables.at(tensor.name)},
                       {ops::with_shape(builder, tensor_of(variable), tensor.value.type().shape, misfit)});
    }
    return mapped(outputs_, [&](const Fetch& output) {
      if (call.is_whole_graph) builder.label(tensor_of(output.variable), output.name);
      return tensor_of(output.variable);
    });
  }

 private:
  // Nothing unless each of the user's is the name of a fetch or a variable, perhaps with a subscript.
  std::optional<std::vector<Fetch>> chosen_outputs() const {
    std::vector<Fetch> known = program_.fetches, chosen;
    for (std::size_t i = 0; i < program_.variables.size(); ++i) known.push_back({program_.variables[i].name, i});
    for (const std::string& name : request_.outputs) {
      auto found = std::ranges::find(known, name, &Fetch::name);
      if (found == known.end()) found = std::ranges::find(known, name.substr(0, name.rfind('[')), &Fetch::name);
      if (found == known.end()) return std::nullopt;
      if (std::ranges::count(chosen, found->name, &Fetch::name) == 0) chosen.push_back(*found);
    }
    return chosen.empty() ? std::nullopt : std::optional(chosen);
  }

  // The outputs, and the parameters that the program changes.
  Variables results() const {
    Variables variables = mapped(outputs_, &Fetch::variable);
    for (const auto& [variable, tensor] : stored_) {
      if (tensor.is_state) variables.push_back(variable);
    }
    return variables;
  }

  void find_needed() {
    const Variables last = results();
    std::set<std::size_t> wanted(last.begin(), last.end());
    for (auto operation = program_.operations.rbegin(); operation != program_.operations.rend(); ++operation) {
      Accesses own;
      own.add(*operation);
      if (!has_effect(*operation) &&
          std::ranges::none_of(own.writes, [&](std::size_t variable) { return wanted.contains(variable); }))
        continue;
      for (const auto& [variable, count] : own.reads) wanted.insert(variable);
      needed_.push_back(&*operation);
    }
    std::ranges::reverse(needed_);
  }

  ModelRequest request_;
  Program program_;
  std::map<std::size_t, StoredTensor> stored_;
  std::vector<Fetch> outputs_;
  std::vector<const Operation*> needed_;
};

}  // namespace
}  // namespace paddle

bool is_paddle_model(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? !paddle::programs_in(path).empty()
                                                      : paddle::is_program_file(path);
}

std::unique_ptr<ModelReader> open_paddle(const ModelRequest& request) {
  return std::make_unique<paddle::ProgramReader>(request);
}

}  // namespace ingot
