// The copies of its kernels that a portable library holds for newer x86-64 processors.
#pragma once

#include <array>

#include "codegen/kernel/code.h"

namespace ingot::codegen {

struct Variant {
  std::string_view name;      // Also a field of runtime/os/cpu.h's CpuFeatures, which checks for the features.
  std::string_view macro;     // The end of runtime/core/platform.h's INGOT_WITH_ and INGOT_FOR_.
  std::string_view features;  // As the compilers name them.
};

// The best comes first.
inline constexpr std::array<Variant, 2> kVariants = {{
    {"avx512", "AVX512", "avx2,fma,f16c,bmi,bmi2,avx512f,avx512vl,avx512bw,avx512dq"},
    {"avx2", "AVX2", "avx2,fma,f16c,bmi,bmi2"},
}};

// The symbol of a copy's table of graphs. No other model's name and variant give the same one.
std::string code_symbol(const std::string& name, std::string_view variant = "baseline");

std::string variant_file(const std::string& name, const Variant& variant);
std::string write_variant(const std::string& name, const Variant& variant);

// Declares the Code of each copy, outside any namespace.
void declare_code(const std::string& name, bool portable, CodeWriter& out);
// Defines kBaseline, and choose_code(), which returns the best of them that the processor can run.
void write_code_choice(const std::string& name, bool portable, CodeWriter& out);

}  // namespace ingot::codegen
