#include "codegen/host/library.h"

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <set>

#include "codegen/package/checkpoint.h"
#include "codegen/package/digest.h"
#include "codegen/package/embedded.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

constexpr std::int64_t kUsualStringBytes = 1 << 16;  // As runtime/core/api.h says.

constexpr std::string_view kWarnings = R"(#ifndef __CUDACC__
// A kernel's parameters and a callback's follow a pattern, and not each is used.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"
// So do the checks on sizes, and not each can fail.
#pragma GCC diagnostic ignored "-Wtautological-compare"
#endif
)";

// Adds the runtime's headers that `text` includes, directly or not. It names them by `prefix`, from the runtime's
// `folder`.
void add_runtime_headers(std::string_view text, const std::string& prefix, const std::filesystem::path& folder,
                         std::set<std::string>& headers) {
  const std::string opening = "\n#include \"" + prefix;
  for (std::size_t at = 0; (at = text.find(opening, at)) != std::string_view::npos;) {
    at += opening.size();
    const std::filesystem::path header = (folder / text.substr(at, text.find('"', at) - at)).lexically_normal();
    if (headers.insert(header.generic_string()).second)
      add_runtime_headers(runtime_files().at(header.generic_string()), "", header.parent_path(), headers);
  }
}

constexpr std::string_view kApiOpening =
    R"(// The functions of {0}.h, compiled by Ingot. The top of {0}.cpp says how to build them.
{3}#include "{0}_runtime/os/cpu.h"

INGOT_BEGIN_ANY_CPU

#if defined(INGOT_SHARED) || defined(_WIN32)
#pragma GCC visibility push(default)
#else
#pragma GCC visibility push(hidden)
#endif
#include "{0}.h"
#pragma GCC visibility pop

{1}#include "{0}_runtime/{2}.h"

)";

// Bounded sizes get their whole arena at creation, unless the bounds are so loose that this would be absurd.
constexpr std::int64_t kLargestArenaAhead = std::int64_t{4} << 30;

// Audio hosts seldom give longer blocks.
constexpr std::int64_t kLongestReadyBlock = 4096;

// Code reaches data through 32-bit offsets, and the host program needs some of that room.
constexpr std::int64_t kMostLinkedBytes = std::int64_t{1920} << 20;

// Those of the step's products, or else of its result.
std::string layers_of(const Step& step) {
  std::vector<std::string> layers;
  for (const Node* kernel : step.chain) {
    for_each_node(kernel->regions[0], [&](const Node& node) {
      if (trait_of(node) == Trait::contraction) layers.push_back(brief(node.location));
    });
  }
  if (layers.empty()) return step.node != nullptr ? brief(step.node->location) : "";
  return layers.size() == 1 ? layers[0] : fmt::format("{} to {}, in strips", layers.front(), layers.back());
}

bool is_external(WeightStorage storage, std::int64_t bytes) {
  if (storage == WeightStorage::linked && bytes > kMostLinkedBytes) {
    throw Error(
        fmt::format("the weights take {} MiB, and a library can link in {} MiB", bytes >> 20, kMostLinkedBytes >> 20),
        "keep them in a file: " + option(Option::weights, {}, "external"));
  }
  return storage == WeightStorage::external || bytes > kMostLinkedBytes;
}

}  // namespace

LibraryWriter::LibraryWriter(const Module& module, Interface interface, const GenerateOptions& options)
    : parts(options.target),
      module_(module),
      interface_(std::move(interface)),
      options_(options),
      result_{.header = interface_.name + ".h"} {
  for (const Variable& variable : module.variables) {
    parts.variable_offsets.push_back(variable_bytes_);
    variable_bytes_ += aligned(variable.initial.byte_count(), options.target.alignment()).value();
  }
}

const GraphInterface& LibraryWriter::add_graph(const Program& program) {
  GraphInterface& graph = interface_.graphs[result_.memory.size()];
  graph.input_offsets = program.input_offsets;
  graph.arena_bytes_with_inputs = program.bytes_with_inputs;
  write_size_functions(program, graph, parts.names, parts.graphs);
  graph.derives = !program.derivations.empty();
  parts.derived_offset = std::exchange(variable_bytes_, variable_bytes_ + program.derived_bytes);
  std::int64_t largest = program.arena_bytes().high();
  if (const std::optional<Streaming>& streaming = graph.streaming; streaming && largest > kLargestArenaAhead) {
    const std::int64_t block = aligned(kLongestReadyBlock, streaming->multiple).value();
    largest = substitute(program.arena_bytes(), streaming->size, block).high();
    if (largest <= kLargestArenaAhead) graph.longest_ready_block = block;
  }
  const bool ahead = largest <= kLargestArenaAhead || program.slot_bytes.empty();
  arena_bytes_ = std::max(arena_bytes_, ahead ? largest : program.fixed_bytes);
  if (ahead) spare_bytes_ = std::max(spare_bytes_, program.spare_bytes.high());
  result_.memory.push_back({graph.name, program.arena_bytes(),
                            program.slot_bytes.empty() ? std::optional(program.fixed_lower_bound) : std::nullopt,
                            program.peak != nullptr ? layers_of(*program.peak) : ""});
  return graph;
}

std::string LibraryWriter::definitions() const {
  if (!options_.target.is_micro()) return "";
  return fmt::format("#define INGOT_MICRO\n{}", short_indices ? "#define INGOT_SHORT_INDEX\n" : "");
}

std::string LibraryWriter::includes(const std::vector<std::string_view>& headers) const {
  std::string lines;
  for (const std::string_view header : headers)
    lines += fmt::format("#include \"{}_runtime/{}.h\"\n", interface_.name, header);
  return lines;
}

void LibraryWriter::open_code(const std::string& comment, const std::string& includes, CodeWriter& out) const {
  out.append(fmt::format("// The model {}, compiled by Ingot: {}\n{}\n{}\nnamespace ingot_runtime {{\n",
                         interface_.name, comment, includes, kWarnings));
}

void LibraryWriter::write_graphs(CodeWriter& out) const {
  out.append(parts.graphs.text());
  out.block(
      "constexpr GraphCode kGraphs[] =",
      [&] {
        for (const GraphInterface& graph : interface_.graphs) {
          const auto function = [&](bool exists, const char* suffix) {
            return exists ? internal_name(graph) + suffix : "nullptr";
          };
          out.line("{{{}, {}, {}, {}}},", function(true, "_run"), function(!graph.sizes.empty(), "_sizes"),
                   function(!graph.sizes.empty(), "_plan"), function(graph.derives, "_derive"));
        }
      },
      ";");
}

std::string LibraryWriter::write_layout(std::size_t device_functions) {
  CodeWriter out;
  if (!module_.variables.empty()) {
    out.block(
        "constexpr VariableSlot kVariables[] =",
        [&] {
          for (std::size_t i = 0; i < module_.variables.size(); ++i) {
            const Array& initial = module_.variables[i].initial;
            const bool zeros = std::all_of(initial.data(), initial.data() + initial.byte_count(),
                                           [](std::byte byte) { return byte == std::byte{0}; });
            out.line("{{{}, {}, {}, {}, {}}},", string_literal(interface_.variables[i].name), parts.variable_offsets[i],
                     initial.byte_count(), zeros ? -1 : parts.weights.add({initial, {}}), module_.variables[i].is_kept);
          }
        },
        ";");
  }
  out.line("constexpr Layout kLayout = {{{}, {}, {}, {}, {}, {}, {}, {}}};", variable_bytes_, arena_bytes_,
           spare_bytes_, parts.kernels.calls().size(), module_.variables.empty() ? "nullptr" : "kVariables",
           module_.variables.size(), device_functions, parts.makes_strings ? kUsualStringBytes : 0);
  return out.text();
}

// The hash stands in the source, so that the source changes whenever the weights do.
std::string LibraryWriter::write_api(const TargetText& target, const std::string& layout,
                                     const std::string& model_hash) const {
  const std::string& name = interface_.name;
  const bool linked = result_.external_weights.empty();
  CodeWriter out;
  out.append(fmt::format(kApiOpening, name,
                         linked ? "" : fmt::format("#include \"{}_runtime/library/weights_file.h\"\n", name),
                         target.calls_header, definitions()));
  out.append(target.declarations);
  const bool as_source = linked && options_.target.is_micro();
  if (as_source) out.line("#include \"{}.weights.h\"", name);
  if (linked && !as_source) out.line("INGOT_LINK_WEIGHTS({0}_weights, \"{0}.weights\");", name);
  out.append("\nnamespace ingot_runtime {\nnamespace {\n\n");
  out.append(target.code_choice);
  out.line(R"(constexpr WeightsSource kWeights = {{{}, "{}.weights", "{}", {}}};)",
           linked ? fmt::format("::{}_weights", name) : "nullptr", name, model_hash, result_.weight_bytes);
  out.append(layout);
  write_entry_points(interface_, result_.weight_bytes, out);
  write_checkpoint_calls(name, options_.checkpoint, out);
  out.append("\nINGOT_END_ANY_CPU\n");
  if (!interface_.is_micro) write_dll_exports(interface_, out);
  return out.text();
}

GeneratedLibrary LibraryWriter::finish(const TargetText& target) {
  const std::string &name = interface_.name, weights_file = name + ".weights";
  const std::string layout = write_layout(target.device_functions);
  interface_.memory_bytes = target.memory_bytes + (parts.makes_strings ? kUsualStringBytes : 0);
  for (const GraphInterface& graph : interface_.graphs) {
    const std::int64_t more = std::max<std::int64_t>(graph.arena_bytes_with_inputs - arena_bytes_, 0);
    interface_.memory_bytes_with_inputs = std::max(interface_.memory_bytes_with_inputs, target.memory_bytes + more);
  }
  result_.memory_bytes = interface_.memory_bytes;
  result_.memory_bytes_with_inputs = interface_.memory_bytes_with_inputs;
  result_.kernel_calls = parts.kernels.calls();
  result_.weight_bytes = parts.weights.byte_count();
  if (is_external(options_.weights, result_.weight_bytes)) result_.external_weights = weights_file;

  Digest digest;
  std::set<std::string> runtime;
  digest.add(parts.graphs.text());
  CodeWriter kernels;
  parts.kernels.write(kernels);
  digest.add(kernels.text());
  digest.add(layout);
  digest.add(parts.weights.digest());
  const std::string model_hash = digest.hex();

  const auto add_text = [&](std::string path, std::string text) {
    digest.add(path);
    digest.add(text);
    if (!path.starts_with(name + "_runtime/")) add_runtime_headers(text, name + "_runtime/", "", runtime);
    if (path.ends_with(".cpp")) result_.sources.push_back(path);
    result_.files.push_back({std::move(path), [text = std::move(text)](std::ostream& out) { out << text; }});
  };
  add_text(result_.header, write_header(interface_));
  for (const auto& [path, text] : target.files) add_text(path, text);
  add_text(name + ".api.cpp", write_api(target, layout, model_hash));
  if (options_.program) add_text(name + ".main.cpp", write_program(name));
  for (const std::string& file : runtime)
    add_text(fmt::format("{}_runtime/{}", name, file), std::string(runtime_files().at(file)));
  result_.digest = digest.hex();
  if (options_.target.is_micro() && result_.external_weights.empty()) {
    result_.files.push_back({weights_file + ".h", [weights = parts.weights, name, model_hash](std::ostream& out) {
                               weights.write_as_source(name, model_hash, out);
                             }});
  }
  result_.files.push_back({weights_file, [weights = std::move(parts.weights), model_hash](std::ostream& out) {
                             weights.write(model_hash, out);
                           }});
  return std::move(result_);
}

}  // namespace ingot::codegen
