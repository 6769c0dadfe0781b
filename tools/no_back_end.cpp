// Lets the commands that only read and interpret a model link in a build that has no codegen/ library.
#include "codegen/generate.h"

namespace ingot {

GeneratedLibrary generate_cpu(const Module&, const std::string&) {
  throw Error("this build of Ingot has no back end", "use --engine interpreter, or show --after PASS");
}
std::vector<std::string> required_compiler_flags() { return {}; }
std::string to_identifier(const std::string& text) { return text; }

}  // namespace ingot
