#include "frontend/common/encoding.h"

#include <rapidjson/encodedstream.h>

#include "compiler/support/text.h"
#include "frontend/common/files.h"

namespace ingot {
namespace {

std::string as_utf8(const std::string& path, std::string_view bytes) {
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input(memory);
  if (input.GetType() == rapidjson::kUTF8) return std::string(bytes);
  const std::size_t unit = input.GetType() >= rapidjson::kUTF32LE ? 4 : 2;
  std::string text;
  for (unsigned code = 0; input.Peek() != 0 || input.Tell() < bytes.size(); append_character(text, code)) {
    if (bytes.size() % unit != 0 || !rapidjson::AutoUTF<unsigned>::Decode(input, &code))
      throw Error("the file is not valid UTF-16 or UTF-32", "save it again as UTF-8", file_location(path));
  }
  return text;
}

}  // namespace

std::string decode_text(const std::string& path, std::string_view bytes) {
  const std::string text = as_utf8(path, bytes);
  std::string_view rest = text;
  while (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  if (rest.ends_with('\x1a')) rest.remove_suffix(1);  // The end-of-file mark of some Windows tools.
  return std::string(rest);
}

}  // namespace ingot
