// Finds the files that hold an ONNX model's weights. A model may come from anyone, and whatever it names here ends up
// in the generated library, so it must not be able to name a file that did not come with it.
#include <algorithm>
#include <filesystem>

#include "frontend/arrays/arrays.h"
#include "frontend/common/system.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The folder that holds the model and, if the model is a link, that of each link on the way and of the file itself.
std::vector<fs::path> folders_of(fs::path model) {
  constexpr std::size_t kMostLinks = 40;
  std::vector<fs::path> folders;
  for (std::error_code error; !error && folders.size() < kMostLinks;) {
    folders.push_back(model.parent_path());
    model = folders.back() / fs::read_symlink(model, error);
  }
  return folders;
}

// Where a link from `folder` may lead. Hugging Face's cache links REPOSITORY/snapshots/... to REPOSITORY/blobs, and
// perhaps from there to the blobs that all its repositories share.
std::vector<fs::path> allowed_places(const fs::path& folder) {
  std::vector<fs::path> places = {real_path(folder / ".")};
  if (places[0].empty()) return {};
  for (fs::path above = places[0].parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (above.filename() != "snapshots") continue;
    const fs::path repository = above.parent_path();
    places.push_back(repository / "blobs");
    if (repository.filename().string().find("--") != std::string::npos)
      places.push_back(repository.parent_path() / "blobs");
  }
  return places;
}

bool is_allowed(const fs::path& real, const std::vector<fs::path>& folders) {
  const auto holds = [&](const fs::path& place) { return std::ranges::mismatch(place, real).in1 == place.end(); };
  return std::ranges::any_of(
      folders, [&](const fs::path& folder) { return std::ranges::any_of(allowed_places(folder), holds); });
}

std::string find_data(const std::string& model_path, const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.has_root_path() || *relative.begin() == ".." ||
      location.find('\0') != std::string::npos) {
    throw Error(fmt::format("the external data at '{}' lies outside the model's folder", location),
                "save the model again with its data beside it");
  }
  const std::vector<fs::path> folders = folders_of(model_path);
  for (const fs::path& folder : folders) {
    std::error_code error;
    const fs::path real = real_path(folder / relative);
    if (!fs::is_regular_file(real, error)) continue;
    if (is_allowed(real, folders)) return text_of(folder / relative);
    throw Error(fmt::format("the external data at '{}' is a link to '{}', which lies outside the model's folder",
                            location, real.string()),
                "if that file does belong to the model, copy or move it beside the model");
  }
  throw Error(fmt::format("the external data file '{}' is missing", path_beside(model_path, text_of(relative))),
              "copy it along with the model");
}

}  // namespace

ExternalData external_data_beside(const std::string& model_path, std::function<void(const std::string&)> on_file) {
  const auto files = std::make_shared<std::map<std::string, Bytes>>();
  return [model_path, on_file = std::move(on_file), files](const std::string& location) {
    if (const auto found = files->find(location); found != files->end()) return found->second;
    const std::string path = find_data(model_path, location);
    if (on_file) on_file(path);
    return files->emplace(location, map_file(path)).first->second;
  };
}

}  // namespace ingot
