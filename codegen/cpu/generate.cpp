// Puts a CPU library's folder together.
#include "codegen/generate.h"

#include <algorithm>
#include <ostream>

#include "codegen/cpu/graph_functions.h"
#include "codegen/cpu/variants.h"
#include "codegen/package/digest.h"
#include "codegen/package/runtime_files.h"

namespace ingot {
namespace {

using namespace codegen;

constexpr std::string_view kCodeOpening = R"(// The model {0}, compiled by Ingot: its kernels, then its graphs.
// Build each {0}*.cpp with this folder on the include path, and with
// {1}
{2}
// A kernel's parameters and a callback's follow a pattern, and not each is used.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"
// So do the checks on sizes, and not each can fail.
#pragma GCC diagnostic ignored "-Wtautological-compare"

namespace ingot_runtime {{
namespace {{

)";

constexpr std::string_view kCodeClosing = R"(
}}  // namespace
}}  // namespace ingot_runtime

#ifndef INGOT_CODE
#define INGOT_CODE {0}
#endif
INGOT_DECLARE_CODE(INGOT_CODE) = {{INGOT_INSTRUCTION_SET, {1}, ingot_runtime::kGraphs}};
)";

constexpr std::string_view kApiOpening =
    R"(// The functions of {0}.h, compiled by Ingot. The top of {0}.cpp says how to build them.
#include <stddef.h>
#include <stdint.h>

#ifdef INGOT_SHARED
#pragma GCC visibility push(default)
#else
#pragma GCC visibility push(hidden)
#endif
#include "{0}.h"
#pragma GCC visibility pop

{1}#include "{0}_runtime/calls.h"

)";

// Bounded sizes get their whole arena at creation, unless the bounds are so loose that this would be absurd.
constexpr std::int64_t kLargestArenaAhead = std::int64_t{4} << 30;

// Code reaches data through 32-bit offsets, and the host program needs some of that room.
constexpr std::int64_t kMostLinkedBytes = std::int64_t{1920} << 20;

// As in runtime/calls.h: room to align the block, the instance, and one thread's seat.
constexpr std::int64_t kOverheadBytes = 64 + 1024 + 64;

// As in runtime/instance.h.
struct Layout {
  std::int64_t variable_bytes = 0, arena_bytes = 0, spare_bytes = 0;

  void make_room(const Program& program) {
    const std::int64_t largest = program.arena_bytes().high();
    const bool ahead = largest <= kLargestArenaAhead || program.slot_bytes.empty();
    arena_bytes = std::max(arena_bytes, ahead ? largest : program.fixed_bytes);
    if (ahead) spare_bytes = std::max(spare_bytes, program.spare_bytes.high());
  }
};

std::string write_layout(const Module& module, const Layout& layout, LibraryParts& library) {
  CodeWriter out;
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
  out.line("constexpr Layout kLayout = {{{}, {}, {}, {}, {}, {}}};", layout.variable_bytes, layout.arena_bytes,
           layout.spare_bytes, library.kernels.calls().size(), module.variables.empty() ? "nullptr" : "kVariables",
           module.variables.size());
  return out.text();
}

std::string write_code(const Module& module, const Interface& interface, const LibraryParts& library,
                       const CodeWriter& graphs) {
  std::string includes;
  for (const std::string_view header : {"chain", "contraction", "depthwise", "instance", "maths", "print", "sort",
                                        "storage", "thin", "transpose", "winograd"}) {
    if (header != "print" || library.prints)
      includes += fmt::format("#include \"{}_runtime/{}.h\"\n", interface.name, header);
  }
  // These take a while to compile even where nothing calls them.
  for (const auto& [op, header] : {std::pair(Op::fourier, "fourier"), std::pair(Op::suppress, "suppression")}) {
    if (std::ranges::any_of(module.graphs, [op](const Graph& graph) { return any_node(graph.body, op); }))
      includes += fmt::format("#include \"{}_runtime/{}.h\"\n", interface.name, header);
  }
  CodeWriter out;
  out.append(fmt::format(kCodeOpening, interface.name, join(required_compiler_flags(), " "), includes));
  library.kernels.write(out);
  out.append(graphs.text());
  out.block(
      "constexpr GraphCode kGraphs[] =",
      [&] {
        for (const GraphInterface& graph : interface.graphs) {
          if (graph.sizes.empty()) {
            out.line("{{{}_run, nullptr, nullptr}},", internal_name(graph));
          } else {
            out.line("{{{0}_run, {0}_sizes, {0}_plan}},", internal_name(graph));
          }
        }
      },
      ";");
  out.append(fmt::format(kCodeClosing, code_symbol(interface.name), interface.graphs.size()));
  return out.text();
}

// The hash stands in the source, so that the source changes whenever the weights do.
std::string write_api(const Interface& interface, const GeneratedLibrary& library, const std::string& layout,
                      const std::string& model_hash, bool portable) {
  const std::string& name = interface.name;
  const bool linked = library.external_weights.empty();
  CodeWriter out;
  out.append(fmt::format(kApiOpening, name, linked ? "" : "#define INGOT_EXTERNAL_WEIGHTS\n"));
  declare_code(name, portable, out);
  if (linked) out.line("INGOT_LINK_WEIGHTS({0}_weights, \"{0}.weights\");", name);
  out.append("\nnamespace ingot_runtime {\nnamespace {\n\n");
  write_code_choice(name, portable, out);
  out.line(R"(constexpr WeightsSource kWeights = {{{}, "{}.weights", "{}", {}}};)",
           linked ? fmt::format("::{}_weights", name) : "nullptr", name, model_hash, library.weight_bytes);
  out.append(layout);
  write_entry_points(interface, library.weight_bytes, out);
  return out.text();
}

bool is_external(WeightStorage storage, std::int64_t bytes) {
  if (storage == WeightStorage::linked && bytes > kMostLinkedBytes) {
    throw Error(
        fmt::format("the weights take {} MiB, and a library can link in {} MiB", bytes >> 20, kMostLinkedBytes >> 20),
        "keep them in a file: --weights external");
  }
  return storage == WeightStorage::external || bytes > kMostLinkedBytes;
}

}  // namespace

std::vector<std::string> overriding_compiler_flags() {
  return {"-fno-fast-math", "-ffp-contract=off", "-fno-math-errno", "-fno-lto"};
}

std::vector<std::string> required_compiler_flags() {
  std::vector<std::string> flags = {"-std=c++17", "-O2", "-fno-exceptions", "-fno-rtti", "-Wno-psabi"};
  std::ranges::copy(overriding_compiler_flags(), std::back_inserter(flags));
  return flags;
}

std::vector<std::string> optional_sources(const std::string& name) {
  std::vector<std::string> sources = {name + ".main.cpp"};
  for (const Variant& variant : kVariants) sources.push_back(variant_file(name, variant));
  return sources;
}

GeneratedLibrary generate_cpu(const Module& module, const std::string& name, const GenerateOptions& options) {
  Interface interface = describe_interface(module, name);
  GeneratedLibrary result{.header = name + ".h"};
  LibraryParts library;
  Layout sizes;
  for (const Variable& variable : module.variables) {
    library.variable_offsets.push_back(sizes.variable_bytes);
    sizes.variable_bytes += aligned(variable.initial.byte_count()).value();
  }

  CodeWriter graphs;
  for (std::size_t i = 0; i < module.graphs.size(); ++i) {
    const Program program = plan_for_cpu(module, module.graphs[i], options);
    write_size_functions(program, interface.graphs[i], library.names, graphs);
    write_run_function(program, interface.graphs[i], library, graphs);
    sizes.make_room(program);
    result.memory.push_back({module.graphs[i].name, program.arena_bytes(),
                             program.slot_bytes.empty() ? std::optional(program.fixed_lower_bound) : std::nullopt});
  }
  const std::string layout = write_layout(module, sizes, library);
  interface.memory_bytes = kOverheadBytes + sizes.variable_bytes + sizes.arena_bytes;
  result.kernel_calls = library.kernels.calls();
  result.weight_bytes = library.weights.byte_count();
  const std::string weights_file = name + ".weights";
  if (is_external(options.weights, result.weight_bytes)) result.external_weights = weights_file;

  std::string code = write_code(module, interface, library, graphs);
  Digest digest;
  digest.add(code);
  digest.add(layout);
  digest.add(library.weights.digest());
  const std::string model_hash = digest.hex();

  const auto add_text = [&](std::string path, std::string text) {
    digest.add(path);
    digest.add(text);
    if (path.ends_with(".cpp")) result.sources.push_back(path);
    result.files.push_back({std::move(path), [text = std::move(text)](std::ostream& out) { out << text; }});
  };
  add_text(result.header, write_header(interface));
  add_text(name + ".cpp", std::move(code));
  for (const Variant& variant : kVariants) {
    if (options.portable) add_text(variant_file(name, variant), write_variant(name, variant));
  }
  add_text(name + ".api.cpp", write_api(interface, result, layout, model_hash, options.portable));
  if (options.program) add_text(name + ".main.cpp", write_program(name));
  for (const auto& [file, text] : runtime_files()) {
    if (file != "api.h") add_text(fmt::format("{}_runtime/{}", name, file), std::string(text));
  }
  result.digest = digest.hex();
  result.files.push_back({weights_file, [weights = std::move(library.weights), model_hash](std::ostream& out) {
                            weights.write(model_hash, out);
                          }});
  return result;
}

}  // namespace ingot
