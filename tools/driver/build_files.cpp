#include "tools/driver/build_files.h"

namespace ingot {

std::vector<GeneratedFile> build_files(const GeneratedLibrary&, const std::string&, const std::string&) { return {}; }

}  // namespace ingot
