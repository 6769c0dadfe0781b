#include "tools/cli/training_state.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "codegen/package/digest.h"
#include "runtime/formats/checkpoint_format.h"
#include "tools/cli/terminal.h"

namespace ingot::cli {
namespace {

using Json = nlohmann::json;

using ingot_runtime::kTrainingKey;

// Version 1 has no such key, and has digests of another kind.
constexpr int kRecordVersion = 2;

std::string digest_of(std::string_view label, std::string_view bytes) {
  codegen::Digest digest;
  digest.add(label);
  digest.add(bytes);
  return digest.hex();
}

std::string describe_engine(const RunOptions& run) {
  if (run.engine == Engine::interpreter) return "the interpreter";
  const PassOptions& passes = run.build.passes;
  return fmt::format("{} code at -O{}{}", run.build.device == Device::cpu ? run.build.toolchain.cpu : "CUDA",
                     !passes.optimise ? "0"
                     : passes.small   ? "s"
                                      : "2",
                     passes.strict ? " with --strict" : "");
}

}  // namespace

TrainingState starting_state(const Arguments& arguments, const LoadedModel& model, const Batches& batches,
                             const TrainingState* resumed) {
  const Graph& graph = model.module.graph();
  TrainingState state{.graph = printable(graph.name),
                      .batch = batches.size(),
                      .seed = arguments.training.seed.value_or(resumed != nullptr ? resumed->seed : 0),
                      .shuffle = !arguments.training.in_order && (resumed == nullptr || resumed->shuffle),
                      .engine = describe_engine(arguments.run)};
  for (std::size_t i = 0; i < batches.data().size(); ++i) {
    const Array& data = batches.data()[i];
    state.inputs[printable(graph.body.parameters[i].name())] = digest_of(to_string(data.type()), bytes_of(data));
  }
  for (const auto& [name, text] : arguments.load.bindings) {
    const auto source = array_source(text);
    state.inputs[printable(name)] =
        digest_of("bound" + (source ? source->name : ""), source ? read_file(source->path) : text);
  }
  for (const std::string& file : model.files) {
    if (file != arguments.load.checkpoint) state.model = digest_of(state.model, map_file(file).view);
  }
  return state;
}

Metadata to_metadata(const TrainingState& state) {
  Json json = {{"graph", state.graph},   {"batch", state.batch}, {"seed", state.seed},     {"shuffle", state.shuffle},
               {"inputs", state.inputs}, {"model", state.model}, {"engine", state.engine}, {"steps", state.steps}};
  json["version"] = kRecordVersion;
  // As bits, since JSON has no infinity and a resumed run must add to exactly the same sums.
  json["sums"] = Json::array();
  for (const double sum : state.sums) json["sums"].push_back(std::bit_cast<std::uint64_t>(sum));
  return {{kTrainingKey, json.dump()}};
}

bool has_training_state(const Metadata& metadata) { return metadata.contains(kTrainingKey); }

TrainingState state_of(const Checkpoint& checkpoint) {
  const auto refuse = [&](const char* problem) {
    return Error(problem, "to start a new run from its variables, give it as --checkpoint, without --resume",
                 file_location(checkpoint.path));
  };
  const auto text = checkpoint.metadata.find(kTrainingKey);
  if (text == checkpoint.metadata.end()) throw refuse("ingot train did not write this, so it has no run to resume");
  try {
    const Json json = Json::parse(text->second);
    if (json.value("version", 1) > kRecordVersion)
      throw refuse("a newer release of Ingot wrote the record of this run");
    TrainingState state{json.at("graph"),  json.at("batch"), json.at("seed"),   json.at("shuffle"),
                        json.at("inputs"), json.at("model"), json.at("engine"), json.at("steps")};
    state.has_digests = json.contains("version");
    for (const Json& bits : json.at("sums")) state.sums.push_back(std::bit_cast<double>(bits.get<std::uint64_t>()));
    if (state.batch > 0 && state.batch <= kLargestSize && state.steps >= 0) return state;
    throw refuse("the checkpoint's record of its run is damaged");
  } catch (const Json::exception&) {
    throw refuse("the checkpoint's record of its run is damaged");
  }
}

void require_same_run(const TrainingState& saved, const TrainingState& now, const std::string& path) {
  const auto refuse = [&](const std::string& difference) {
    throw Error("cannot resume: the run " + difference,
                "give the same as then; or start a new run from its variables with --checkpoint, without --resume",
                file_location(path));
  };
  if (saved.graph != now.graph) refuse(fmt::format("had --graph {}, not {}", saved.graph, now.graph));
  if (saved.batch != now.batch) refuse(fmt::format("had --batch {}, not {}", saved.batch, now.batch));
  if (saved.seed != now.seed) refuse(fmt::format("had --seed {}, not {}", saved.seed, now.seed));
  if (saved.shuffle != now.shuffle) refuse("was shuffled");
  for (const auto& [name, digest] : now.inputs) {
    const auto then = saved.inputs.find(name);
    if (then == saved.inputs.end() || (saved.has_digests && then->second != digest))
      refuse(fmt::format("had other data for input '{}'", name));
  }
  if (saved.inputs.size() != now.inputs.size()) refuse("had other inputs");

  const auto warn = [&](const std::string& difference) {
    write_message(
        format_report("warning", difference, "the result may differ from an unbroken run's", file_location(path)));
  };
  if (!saved.has_digests)
    write_message(format_report("note", "Ingot 0.1 wrote this, so the data and the model cannot be checked against it",
                                {}, file_location(path)));
  if (saved.has_digests && saved.model != now.model) warn("the model's files have changed since this was written");
  if (saved.engine != now.engine) warn(fmt::format("the run had {}, and now has {}", saved.engine, now.engine));
}

}  // namespace ingot::cli
