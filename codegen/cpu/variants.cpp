#include "codegen/cpu/variants.h"

namespace ingot::codegen {
namespace {

constexpr std::string_view kVariant =
    R"(// The kernels and graphs of {0}.cpp again, compiled by Ingot for x86-64 processors with {2}. This file takes the same
// flags as the others, and is empty on any other architecture.
#ifdef __x86_64__
#define INGOT_FOR_{2}
#endif
#include "{0}_runtime/core/platform.h"

#ifdef INGOT_WITH_{2}
#define INGOT_CODE {1}
INGOT_BEGIN_TARGET("{3}")
#include "{0}.cpp"
INGOT_END_TARGET
#endif
)";

}  // namespace

std::string code_symbol(const std::string& name, std::string_view variant) {
  return fmt::format("{}_{}_ingot_code", name, variant);
}

std::string variant_file(const std::string& name, const Variant& variant) {
  return fmt::format("{}.{}.cpp", name, variant.name);
}

std::string write_variant(const std::string& name, const Variant& variant) {
  return fmt::format(kVariant, name, code_symbol(name, variant.name), variant.macro, variant.features);
}

void declare_code(const std::string& name, bool portable, CodeWriter& out) {
  out.line("INGOT_DECLARE_CODE({});", code_symbol(name));
  for (const Variant& variant : kVariants) {
    if (portable) out.line("INGOT_DECLARE_CODE({});", code_symbol(name, variant.name));
  }
}

void write_code_choice(const std::string& name, bool portable, CodeWriter& out) {
  out.line("constexpr const Code& kBaseline = ::{};", code_symbol(name));
  out.blank();
  out.block("const Code& choose_code()", [&] {
    for (const Variant& variant : kVariants) {
      if (!portable) break;
      out.append(fmt::format("#ifdef INGOT_WITH_{}\n", variant.macro));
      out.line("if (cpu_has_{}()) return ::{};", variant.name, code_symbol(name, variant.name));
      out.append("#endif\n");
    }
    out.line("return kBaseline;");
  });
  out.blank();
}

}  // namespace ingot::codegen
