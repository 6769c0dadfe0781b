// Puts a CPU library's folder together.
#include "codegen/generate.h"

#include <algorithm>
#include <ostream>

#include "codegen/cpu/graph_functions.h"
#include "codegen/package/digest.h"
#include "codegen/package/runtime_files.h"

namespace ingot {
namespace {

using namespace codegen;

constexpr std::string_view kOpening =
    R"(// The model {0}, compiled by Ingot: its kernels, then its graphs, then the functions of {0}.h.
// Build it in this folder, with {1}
#include <stddef.h>
#include <stdint.h>

#ifdef INGOT_SHARED
#pragma GCC visibility push(default)
#else
#pragma GCC visibility push(hidden)
#endif
#include "{0}.h"
#pragma GCC visibility pop

{2}
// The weights' digest is {3}. It stands here so that this file changes whenever they do.
__asm__(".pushsection .rodata\n.balign 64\n{0}_weights:\n{4}.byte 0\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const char {0}_weights[];

// A kernel's parameters and a callback's follow a pattern, and not each is used.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"

namespace ingot_runtime {{
namespace {{

constexpr const char* weights = ::{0}_weights;

)";

// Bounded sizes get their whole arena at creation, unless the bounds are so loose that this would be absurd.
constexpr std::int64_t kLargestArenaAhead = std::int64_t{4} << 30;

// Code reaches data through 32-bit offsets, and the host program needs some of that room.
constexpr std::int64_t kMostWeightBytes = std::int64_t{1920} << 20;

std::int64_t arena_at_creation(const Program& program) {
  const std::int64_t largest = program.arena_bytes().high();
  return largest <= kLargestArenaAhead ? largest : program.fixed_bytes;
}

void write_layout(const Module& module, std::int64_t variable_bytes, std::int64_t arena_bytes, LibraryParts& library,
                  CodeWriter& out) {
  if (!module.variables.empty()) {
    out.block(
        "constexpr VariableSlot kVariables[] =",
        [&] {
          for (std::size_t i = 0; i < module.variables.size(); ++i) {
            const Array& initial = module.variables[i].initial;
            const bool zeros = std::all_of(initial.data(), initial.data() + initial.byte_count(),
                                           [](std::byte byte) { return byte == std::byte{0}; });
            out.line("{{{}, {}, {}, {}}},", string_literal(module.variables[i].name), library.variable_offsets[i],
                     initial.byte_count(), zeros ? -1 : library.weights.add({initial, {}}));
          }
        },
        ";");
  }
  out.line("constexpr Layout kLayout = {{{}, {}, {}, weights, {}, {}}};", variable_bytes, arena_bytes,
           library.kernels.calls().size(), module.variables.empty() ? "nullptr" : "kVariables",
           module.variables.size());
  out.blank();
}

std::string write_opening(const std::string& name, const LibraryParts& library) {
  std::string includes;
  for (const std::string_view header :
       {"contraction", "depthwise", "instance", "maths", "print", "sort", "thin", "winograd"}) {
    if (header != "print" || library.prints) includes += fmt::format("#include \"{}_runtime/{}.h\"\n", name, header);
  }
  const std::string incbin = library.weights.byte_count() > 0 ? fmt::format(R"(.incbin \"{}.weights\"\n)", name) : "";
  return fmt::format(kOpening, name, join(required_compiler_flags(), " "), includes, library.weights.digest(), incbin);
}

}  // namespace

std::vector<std::string> required_compiler_flags() {
  return {"-std=c++17",      "-O2",      "-fPIC",     "-fno-exceptions", "-fno-rtti", "-ffp-contract=off",
          "-fno-math-errno", "-fno-lto", "-Wno-psabi"};
}

GeneratedLibrary generate_cpu(const Module& module, const std::string& name, const GenerateOptions& options) {
  const Interface interface = describe_interface(module, name);
  GeneratedLibrary result{.header = name + ".h", .sources = {name + ".cpp"}};
  LibraryParts library;
  std::int64_t variable_bytes = 0, arena_bytes = 0;
  for (const Variable& variable : module.variables) {
    library.variable_offsets.push_back(variable_bytes);
    variable_bytes += aligned(variable.initial.byte_count()).value();
  }

  CodeWriter graphs;
  for (std::size_t i = 0; i < module.graphs.size(); ++i) {
    const Program program =
        plan_program(module, module.graphs[i], [&](const Node& kernel) { return lower_for_cpu(kernel, options); });
    write_size_functions(program, interface.graphs[i], library.names, graphs);
    write_run_function(program, interface.graphs[i], library, graphs);
    arena_bytes = std::max(arena_bytes, arena_at_creation(program));
    result.memory.push_back({module.graphs[i].name, program.arena_bytes(),
                             program.slot_bytes.empty() ? std::optional(program.fixed_lower_bound) : std::nullopt});
  }
  write_layout(module, variable_bytes, arena_bytes, library, graphs);
  if (library.weights.byte_count() > kMostWeightBytes) {
    throw Error(fmt::format("the weights take {} MiB, and a library can link in {} MiB",
                            library.weights.byte_count() >> 20, kMostWeightBytes >> 20),
                "-Os keeps them smallest; otherwise split the model with --output");
  }
  write_entry_points(interface, library.weights.byte_count(), graphs);

  CodeWriter source;
  source.append(write_opening(name, library));
  library.kernels.write(source);
  source.append(graphs.text());

  Digest digest;
  const auto add_text = [&](std::string path, std::string text) {
    digest.add(path);
    digest.add(text);
    result.files.push_back({std::move(path), [text = std::move(text)](std::ostream& out) { out << text; }});
  };
  add_text(result.header, write_header(interface));
  add_text(result.sources[0], source.text());
  for (const auto& [file, text] : runtime_files()) {
    if (file != "api.h") add_text(fmt::format("{}_runtime/{}", name, file), std::string(text));
  }
  result.digest = digest.hex();
  result.kernel_calls = library.kernels.calls();
  result.weight_bytes = library.weights.byte_count();
  result.files.push_back(
      {name + ".weights", [weights = std::move(library.weights)](std::ostream& out) { weights.write(out); }});
  return result;
}

}  // namespace ingot
