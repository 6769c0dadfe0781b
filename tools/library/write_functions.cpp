// Writes <ingot/functions.h>, which has a C++ function for each operator in the registry.
#include <algorithm>
#include <fstream>
#include <set>

#include "compiler/ops/registry.h"

namespace {

using namespace ingot;

// These have forms of their own in the other headers, or only make sense in printed graphs.
const std::set<std::string_view> kLeftOut = {"bind_size", "constant", "grad",    "jacobian", "jvp", "minimize",
                                             "print",     "read",     "require", "sizes",    "vjp", "write"};
// A macro of the C library, and keywords.
const std::set<std::string_view> kReserved = {"assert", "and", "or", "not", "default", "operator", "template"};

std::string spelled(std::string_view name) { return std::string(name) + (kReserved.contains(name) ? "_" : ""); }

std::string function_for(const Operator& op) {
  std::string parameters, arguments;
  for (std::size_t i = 0; i < op.parameters.size(); ++i) {
    // An argument by name may stand in any place, so all from the first optional one on have defaults.
    const std::string name = spelled(op.parameters[i].name);
    const bool may_be_left = std::any_of(op.parameters.begin(), op.parameters.begin() + i + 1,
                                         [](const Parameter& each) { return each.optional; });
    parameters += fmt::format("{}const Argument& {}{}", i > 0 ? ", " : "", name, may_be_left ? " = {}" : "");
    arguments += ", " + name;
  }
  const std::string result = op.results == Operator::kAnyNumber ? "std::vector<Tensor>"
                             : op.results == 0                  ? "void"
                             : op.results == 1                  ? "Tensor"
                                                                : fmt::format("std::array<Tensor, {}>", op.results);
  return fmt::format(
      "// {}\n// {}.\ninline {} {}({}) {{\n  return detail::unflatten<{}>(detail::call(\"{}\"{}));\n}}\n\n",
      signature_of(op), op.summary, result, spelled(op.name), parameters, result, op.name, arguments);
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) return 2;
  std::ofstream out(words[1]);
  out << "// Every operator that `ingot ops` lists, written from its table when Ingot is built.\n#pragma once\n\n"
         "#include \"ingot/argument.h\"\n#include \"ingot/results.h\"\n\nnamespace INGOT_NAMESPACE {\n\n";
  std::set<std::string_view> keywords;
  for (const Operator& op : all_operators()) {
    if (kLeftOut.contains(op.name)) continue;
    out << function_for(op);
    for (const Parameter& parameter : op.parameters) keywords.insert(parameter.name);
  }
  out << "namespace arg {\n";
  for (const std::string_view keyword : keywords)
    out << fmt::format("inline constexpr Keyword {}{{\"{}\"}};\n", spelled(keyword), keyword);
  out << "}  // namespace arg\n\n}  // namespace INGOT_NAMESPACE\n";
  return out.flush() ? 0 : 1;
}
