#include "tools/driver/tuning_file.h"

#include <nlohmann/json.hpp>

#include "codegen/package/digest.h"
#include "compiler/ir/primitive.h"
#include "frontend/common/encoding.h"
#include "frontend/common/files.h"
#include "tools/driver/destinations.h"
#include "tools/driver/gpu.h"
#include "tools/driver/os.h"

namespace ingot {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kVersionKey = "ingot_tuning";
constexpr int kVersion = 1;
constexpr std::uintmax_t kMostBytes = 16 << 20;
constexpr const char* kTuneAgain = "make it again with `ingot bench --tune`";

// Of its operators and types. Schedules do not depend on the weights' values, so a file outlasts training.
std::string digest_of(const Graph& graph) {
  codegen::Digest digest;
  const auto add_type = [&](Value value) {
    digest.add(name_of(value.dtype()));
    for (const Dim& size : value.shape()) digest.add(size.is_constant() ? to_string(size) : "?");
  };
  std::ranges::for_each(graph.body.parameters, add_type);
  for_each_node(graph.body, [&](const Node& node) {
    digest.add(operator_name(node));
    std::ranges::for_each(node.outputs, add_type);
  });
  return digest.hex();
}

std::string own_cpu() {
  codegen::Digest digest;
  digest.add(os::describe_processor());
  return "cpu " + digest.hex().substr(0, 12);
}

std::string processor_of(const BuildOptions& build) {
  if (build.device == Device::cpu) return build.toolchain.cpu == "native" ? own_cpu() : build.toolchain.cpu;
  if (build.device == Device::cuda_emulator) return "cuda-emulator";
  const Gpu gpu = find_gpu(build.cuda.device);
  return fmt::format("sm_{} {}", gpu.architecture, gpu.name);
}

// A library for GPUs is built where there may be none, and a portable one may be for this machine among others.
bool suits(const std::string& processor, bool runs, const BuildOptions& build) {
  if (build.device == Device::cuda && !runs)
    return processor.starts_with("sm_") &&
           std::strtol(processor.c_str() + 3, nullptr, 10) >= build.cuda.architectures.front();
  return processor == processor_of(build) || (build.device == Device::cpu && build.toolchain.cpu == "portable" &&
                                              build.toolchain.triple.empty() && processor == own_cpu());
}

// Null unless it is a tuning file of some version.
Json parse(const std::string& path) {
  const Bytes bytes = map_file(path);
  if (bytes.view.size() > kMostBytes) return nullptr;
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth <= 4; };
  const Json json = Json::parse(decode_text(path, bytes.view), is_shallow, /*allow_exceptions=*/false);
  return json.contains(kVersionKey) ? json : nullptr;
}

}  // namespace

void require_room_for_tuning(const std::string& path, const LoadedModel& model) {
  require_not_input(path, model.files, "choose another name with -o");
  if (holds_data(path) && parse(path).is_null())
    throw Error("the file exists, and is not a tuning file", "choose another name with -o", file_location(path));
}

void write_tuning(const std::string& path, const Graph& graph, const BuildOptions& build, int threads) {
  Json json = {{kVersionKey, kVersion},
               {"graph", digest_of(graph)},
               {"processor", processor_of(build)},
               {"threads", threads},
               {"choices", Json::array()}};
  for (const auto& [question, answer] : build.answers)
    json["choices"].push_back({{"aspect", question.aspect}, {"of", question.subject}, {"is", answer}});
  write_file(path, json.dump(2) + "\n");
}

void read_tuning(const std::string& path, bool runs, LoadOptions& load, BuildOptions& build) try {
  const Json json = parse(path);
  if (json.is_null()) throw Error("this is not a whole tuning file", kTuneAgain, file_location(path));
  if (json[kVersionKey] != kVersion) {
    throw Error(fmt::format("this tuning file has version {}, and this release reads version {}",
                            json[kVersionKey].dump(), kVersion),
                "upgrade Ingot, or " + std::string(kTuneAgain), file_location(path));
  }
  const auto processor = json.at("processor").get<std::string>();
  if (!suits(processor, runs, build)) {
    throw Error(fmt::format("this was tuned for another processor: {}", processor),
                build.device == Device::cpu
                    ? "tune here, or give the same --cpu other than native when tuning and when compiling"
                    : "tune on a GPU that this is built for",
                file_location(path));
  }
  load.tuned = {path, json.at("graph").get<std::string>()};
  for (const Json& choice : json.at("choices"))
    build.answers[{choice.at("aspect").get<std::string>(), choice.at("of").get<std::string>()}] =
        choice.at("is").get<std::string>();
} catch (const Json::exception& error) {
  throw Error(fmt::format("the tuning file is damaged: {}", error.what()), kTuneAgain, file_location(path));
}

void require_tuned_graph(LoadedModel& model, const LoadOptions& options) {
  if (!options.tuned) return;
  const auto& [file, digest] = *options.tuned;
  model.files.push_back(file);
  if (std::ranges::count(model.module.graphs, digest, digest_of) > 0) return;
  throw Error("this was tuned for another model",
              "give the options that it was tuned with, or " + std::string(kTuneAgain), file_location(file));
}

}  // namespace ingot
