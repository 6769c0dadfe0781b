// The text of a file that a person wrote or saved.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

// As UTF-8, without the marks that some tools put at its start and end. UTF-8 is not checked, so that a stray byte
// where nothing reads it does no harm. `path` is for errors.
std::string decode_text(const std::string& path, std::string_view bytes);

}  // namespace ingot
