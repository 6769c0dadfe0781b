#include "tools/cli/cases.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "frontend/arrays/arrays.h"
#include "frontend/common/foreign_formats.h"
#include "frontend/common/formats.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> model_in(const fs::path& folder) {
  std::error_code error;
  // A model may stand beside the graph that it was converted to.
  for (auto format = all_formats().rbegin(); format != all_formats().rend(); ++format) {
    std::string path = text_of(folder / fmt::format("model{}", format->extension));
    if (fs::exists(path, error)) return path;
  }
  std::string model = text_of(folder / "model");
  if (format_of(model) != nullptr) return model;
  if (fs::exists(model + ".cpp", error)) return model + ".cpp";
  return {};
}

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator item(folder, error); item != fs::directory_iterator(); item.increment(error)) {
    paths.push_back(text_of(item->path()));
  }
  if (error) throw Error("cannot read the folder: " + error.message(), {}, file_location(folder));
  std::ranges::sort(paths);
  return paths;
}

// The entries called <prefix>N, by number.
std::vector<std::string> numbered(const std::string& folder, const std::string& prefix) {
  std::vector<std::string> paths = list_folder(folder);
  std::erase_if(paths, [&](const std::string& path) { return !stem_of(path).starts_with(prefix); });
  std::ranges::stable_sort(paths, {}, [](const std::string& path) { return stem_of(path).size(); });
  return paths;
}

std::vector<std::string> numbered_arrays(const std::string& folder, const std::string& prefix) {
  std::vector<std::string> paths = numbered(folder, prefix);
  std::erase_if(paths, [](const std::string& path) { return !is_array_file(path); });
  return paths;
}

void read_settings(const std::string& path, Case& result) {
  try {
    const nlohmann::json settings = nlohmann::json::parse(read_file(path));
    result.rtol = settings.value("rtol", result.rtol);
    result.atol = settings.value("atol", result.atol);
    result.arguments = settings.value("args", result.arguments);
    result.printed = settings.value("stdout", result.printed);
  } catch (const nlohmann::json::exception& error) {
    throw Error(error.what(), "write an object with the numbers rtol and atol, the list args and the string stdout",
                file_location(path));
  }
}

}  // namespace

std::vector<std::string> find_cases(const std::string& folder) {
  if (model_in(folder)) return {folder};
  std::vector<std::string> cases = list_folder(folder);
  std::erase_if(cases, [](const std::string& path) { return !model_in(path); });
  if (cases.empty()) {
    refuse_foreign_format(folder);
    throw Error("there is no case in this folder",
                "a case holds a file such as model.onnx or model.ingot, or a folder called model",
                file_location(folder));
  }
  return cases;
}

Case read_case(const std::string& folder) {
  Case result{.model = model_in(folder).value()};
  for (const std::string& data : numbered(folder, "test_data_set_")) {
    result.data_sets.push_back({stem_of(data), numbered_arrays(data, "input_"), numbered_arrays(data, "output_")});
  }
  if (result.data_sets.empty()) {
    throw Error("the case has no test_data_set_0", "to compare the engines instead, check " + result.model,
                file_location(folder));
  }
  const std::string settings = text_of(fs::path(folder) / "data.json");
  if (std::error_code error; fs::exists(settings, error)) read_settings(settings, result);
  return result;
}

}  // namespace ingot::cli
