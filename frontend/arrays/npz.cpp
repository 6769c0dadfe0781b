// NumPy's .npz: a ZIP archive with a .npy file for each array.
#include "frontend/arrays/arrays.h"
#include "frontend/arrays/zip.h"

namespace ingot {
namespace {

constexpr std::string_view kSuffix = ".npy";

}  // namespace

std::vector<std::string> parse_npz_names(const Bytes& file) {
  const ZipArchive archive(file, ".npz");
  std::vector<std::string> names;
  for (const auto& [name, bytes] : archive.members()) {
    if (name.ends_with(kSuffix)) names.push_back(name.substr(0, name.size() - kSuffix.size()));
  }
  return names;
}

Array parse_npz(const Bytes& file, const std::string& name, std::optional<DType> expected) {
  return parse_npy(ZipArchive(file, ".npz").read(name + std::string(kSuffix)), expected);
}

}  // namespace ingot
