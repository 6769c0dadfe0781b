// Writes a model as a text or JSON graph.
#include <algorithm>
#include <filesystem>

#include "frontend/arrays/arrays.h"
#include "frontend/language/json/json.h"
#include "tools/driver/destinations.h"
#include "tools/driver/load.h"

namespace ingot {
namespace {

// In the metadata of the weights that save_model writes: the name of their graph's file.
constexpr const char* kOwnerKey = "ingot.weights_of";

std::string owner_name(const std::string& graph_path) {
  return fmt::format("{:?}", std::filesystem::path(graph_path).filename().string());
}

// Nobody asked for this file by name, so it may replace only the weights of the graph that is being replaced. Any other
// may be a checkpoint, or belong to another graph.
bool may_hold_weights(const std::string& file, const std::string& graph_path, const LoadedModel& model) try {
  if (!holds_data(file)) return true;
  if (std::ranges::any_of(model.files, [&](const std::string& source) { return is_same_file(source, file); }))
    return false;
  return parse_safetensors_metadata(map_file(file))[kOwnerKey] == owner_name(graph_path);
} catch (const Error&) {
  return false;
}

}  // namespace

std::vector<std::string> save_model(const LoadedModel& model, const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension != ".ingot" && extension != ".json") {
    throw UsageError("a model can only be written as .ingot or .json", "change the extension", file_location(path));
  }
  require_not_input(path, model.files, "choose another name");
  std::string weights_name = stem_of(path) + ".safetensors";
  for (int i = 2; !may_hold_weights(path_beside(path, weights_name), path, model); ++i)
    weights_name = fmt::format("{}-{}.safetensors", stem_of(path), i);

  const PrintedModule printed =
      extension == ".json" ? print_json(model.module, weights_name) : print_text(model.module, weights_name);
  std::vector<std::string> written = {path};
  if (!printed.weights.empty()) {
    const auto weights = mapped(printed.weights, [](const auto& each) { return NamedArray{each.first, each.second}; });
    written.push_back(path_beside(path, weights_name));
    write_safetensors(written.back(), weights, {{kOwnerKey, owner_name(path)}});
  }
  write_file(path, printed.source);
  return written;
}

}  // namespace ingot
