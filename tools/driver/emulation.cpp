#include "tools/driver/emulation.h"

#include <ostream>

namespace ingot {

std::vector<GeneratedFile> emulator_headers() {
  std::vector<GeneratedFile> files;
  for (const auto& [name, text] : emulator_header_texts()) {
    files.push_back({"emulator/" + name, [content = text](std::ostream& out) { out << content; }});
  }
  return files;
}

}  // namespace ingot
