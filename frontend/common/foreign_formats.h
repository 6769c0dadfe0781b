// Recognises, by their content, the things that people give in place of a model, and says how to get one from them.
#pragma once

#include <string>

namespace ingot {

// Throws an Error if `path` is a file or folder of a kind that Ingot does not read, an archive, a web page or empty. It
// returns for anything else, including a path that cannot be read.
void refuse_foreign_format(const std::string& path);

}  // namespace ingot
