#include "codegen/cpu/variants.h"

namespace ingot::codegen {
namespace {

constexpr std::string_view kVariant =
    R"(// The kernels and graphs of {0}.cpp again, compiled by Ingot for x86-64 processors with {2}. This file takes the same
// flags as the others, and is empty on any other architecture.
#ifdef __x86_64__
#define INGOT_FOR_{2}
#endif
#include "{0}_runtime/platform.h"

#ifdef INGOT_WITH_{2}
#define INGOT_CODE {0}_{1}_code
INGOT_BEGIN_TARGET("{3}")
#include "{0}.cpp"
INGOT_END_TARGET
#endif
)";

}  // namespace

std::string variant_file(const std::string& name, const Variant& variant) {
  return fmt::format("{}.{}.cpp", name, variant.name);
}

std::string write_variant(const std::string& name, const Variant& variant) {
  return fmt::format(kVariant, name, variant.name, variant.macro, variant.features);
}

void declare_code(const std::string& name, bool portable, CodeWriter& out) {
  out.line("INGOT_DECLARE_CODE({}_code);", name);
  for (const Variant& variant : kVariants) {
    if (portable) out.line("INGOT_DECLARE_CODE({}_{}_code);", name, variant.name);
  }
}

void write_code_choice(const std::string& name, bool portable, CodeWriter& out) {
  out.block("const Code& choose_code()", [&] {
    for (const Variant& variant : kVariants) {
      if (!portable) break;
      out.append(fmt::format("#ifdef INGOT_WITH_{}\n", variant.macro));
      out.line("if (cpu_features().{1}) return ::{0}_{1}_code;", name, variant.name);
      out.append("#endif\n");
    }
    out.line("return ::{}_code;", name);
  });
  out.blank();
}

}  // namespace ingot::codegen
