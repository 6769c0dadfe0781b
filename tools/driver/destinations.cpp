#include "tools/driver/destinations.h"

#include "frontend/arrays/arrays.h"
#include "frontend/common/formats.h"
#include "tools/driver/cpp_model.h"

namespace ingot {

void require_not_input(const std::string& path, const std::vector<std::string>& inputs, const Message& hint) {
  for (const std::string& input : inputs) {
    if (holds_data(path) && is_same_file(input, path))
      throw Error("the output would replace this input", hint, file_location(path));
  }
}

void require_no_other_kind(const std::string& path, const std::string& own_extension, const std::string& hint) {
  const std::string extension = extension_of(path);
  if (extension == own_extension || (own_extension == ".cpp" && is_cpp_model(path)) || !holds_data(path)) return;
  if (is_array_file(path) || is_cpp_model(path) || format_of(path) != nullptr)
    throw Error("the output would replace this file, which is of another kind", hint, file_location(path));
}

}  // namespace ingot
