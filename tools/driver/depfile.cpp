#include "tools/driver/depfile.h"

#include <fmt/format.h>

#include <set>

#include "frontend/common/files.h"

namespace ingot {
namespace {

std::string escaped(const std::string& path) {
  // Each of these would end the list or start a command, and Make and Ninja agree on no escape for it.
  if (const std::size_t at = path.find_first_of("\n\r\t;|\\"); at != std::string::npos) {
    throw Error(fmt::format("a dependency file cannot name a path that holds {:?}", path[at]),
                "rename it, or leave out " + option(Option::depfile), file_location(path));
  }
  std::string text;
  for (const char c : path) {
    if (c == ' ' || c == '#' || c == ':') text += '\\';
    if (c == '$') text += '$';
    text += c;
  }
  return text;
}

}  // namespace

std::string depfile_text(const std::vector<std::string>& targets, const std::vector<std::string>& sources) {
  std::string rule, empty_rules;
  for (const std::string& target : targets) rule += (rule.empty() ? "" : " ") + escaped(target);
  rule += ':';
  std::set<std::string> seen;
  for (const std::string& source : sources) {
    if (!seen.insert(source).second) continue;
    rule += " \\\n  " + escaped(source);
    // CMake 3.22 cannot read the file without the space.
    empty_rules += fmt::format("\n{}: \n", escaped(source));
  }
  return fmt::format("{}\n{}", rule, empty_rules);
}

}  // namespace ingot
