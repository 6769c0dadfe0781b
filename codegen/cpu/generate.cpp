// A library for the CPU: its kernels and the graphs that call them, in one file.
#include "codegen/generate.h"

#include <algorithm>

#include "codegen/cpu/dialect.h"
#include "codegen/cpu/plan.h"
#include "codegen/cpu/variants.h"
#include "codegen/host/library.h"
#include "codegen/kernel/library.h"
#include "codegen/kernel/short_indices.h"

namespace ingot {
namespace {

using namespace codegen;

constexpr std::string_view kCodeClosing = R"(
}}  // namespace
}}  // namespace ingot_runtime

#ifndef INGOT_CODE
#define INGOT_CODE {0}
#endif
INGOT_DECLARE_CODE(INGOT_CODE) = {{INGOT_INSTRUCTION_SET, {1}, ingot_runtime::kGraphs{2}}};
)";

// Room to align the block, the instance, and one thread's share of the work.
constexpr std::int64_t kOverheadBytes = kAlignment + kInstanceBytes + kAlignment;
constexpr std::int64_t kMicroOverheadBytes = kMicroAlignment + kMicroInstanceBytes;

// Whether all its sizes, positions and offsets fit 32 bits.
bool fits_short_indices(const Program& program) {
  Shape dims = concatenated(concatenated(program.input_sizes, program.data_sizes), {program.arena_bytes()});
  for (const Buffer& buffer : program.buffers) dims.push_back(buffer.bytes);
  for_each_node(program.graph->body, [&](const Node& node) {
    if (node.op == Op::require) dims.push_back(node.as<op::Require>().zero);
    for (const Value output : node.outputs) dims = concatenated(std::move(dims), output.shape());
  });
  bool fits = true;
  for_each_step(program.steps, [&](const Step& step) {
    if (!step.kernel) return;
    // Sorts and Fourier transforms have arithmetic of their own.
    const bool calls_library = step.node->as<op::Kernel>().stage == "library" && contains<Invoke>(step.kernel->body);
    fits = fits && !calls_library && has_short_indices(*step.kernel);
    for_each_statement(step.kernel->body, [&](const Statement& statement) {
      for (const Dim* dim : dims_of(statement)) dims.push_back(*dim);
    });
  });
  return fits && std::ranges::all_of(dims, is_short_index);
}

class CpuRunFunction final : public RunFunction {
 public:
  using RunFunction::RunFunction;

 private:
  std::string grow_arena(const std::string& bytes) override { return fmt::format("self.reserve({})", bytes); }

  // The tensor of an input or an output, if it has strings.
  const TensorInterface* strings_in(const Buffer& buffer) const {
    const auto& tensors = buffer.kind == Buffer::Kind::input ? interface_.inputs : interface_.outputs;
    return buffer.has_strings ? &tensors[buffer.index] : nullptr;
  }

  void enter_strings(const Buffer& buffer, const TensorInterface& tensor) {
    const bool is_input = buffer.kind == Buffer::Kind::input;
    out_.line("void* const {}{} = arena + {};", is_input ? "input" : "output", buffer.index, arena_offset(buffer));
    if (!is_input) return;
    const std::string count = text(element_count(tensor.type.shape));
    fail_if(fmt::format("{} > 0 && is_among(inputs[{}], outputs, {})", count, buffer.index, interface_.outputs.size()),
            "kBadArgument", "\"an output is the buffer of an input of strings\"");
    out_.line("if (const int status = texts.take({0}, inputs[{1}], {2}, input{1})) return status;",
              string_literal(tensor.name), buffer.index, count);
  }

  void enter(const Buffer& buffer) override {
    if (const TensorInterface* tensor = strings_in(buffer)) return enter_strings(buffer, *tensor);
    out_.line("void* const output{0} = is_among(outputs[{0}], inputs, {1}) ? arena + {2} : outputs[{0}];", buffer.index,
              interface_.inputs.size(), arena_offset(buffer));
  }

  void leave(const Buffer& buffer, const std::string& bytes) override {
    if (const TensorInterface* tensor = strings_in(buffer))
      return out_.line("texts.give(output{0}, {1}, outputs[{0}]);", buffer.index,
                       text(element_count(tensor->type.shape)));
    out_.line("if (output{0} != outputs[{0}]) copy_bytes(outputs[{0}], output{0}, {1});", buffer.index, bytes);
  }

  void call_kernel(const Step& step, std::size_t counter, const std::string& fault) override {
    const Kernel& kernel = *step.kernel;
    const PrintedKernel printed = print_for_cpu(kernel, library_.names, library_.target);
    const bool can_fail = contains<Lookup>(kernel.body);
    std::vector<std::string> arguments;
    if (contains<Invoke>(kernel.body)) arguments.emplace_back("self.threads");
    if (uses_strings(kernel)) arguments.emplace_back("texts");
    if (can_fail) arguments.emplace_back("&self.fault");
    for (const Dim& size : printed.sizes) arguments.push_back(text(size));
    for (std::size_t i = 0; i < step.buffers.size(); ++i)
      arguments.push_back(pointer(step.buffers[i], kernel.parameters[i].type.dtype));
    const std::string call =
        fmt::format("INGOT_TIMED({}, {}({}));", counter, library_.kernels.add_function(printed), join(arguments));
    const Dim count = element_count(step.node->output().shape());
    out_.raw_line(count.low() > 0 || !can_fail ? call : fmt::format("if ({} > 0) {}", text(count), call));
    if (can_fail) fail_if("self.fault != 0", "kIndexOutOfRange", fault);
    if (uses_strings(kernel)) out_.line("if (texts.status != kOk) return texts.status;");
  }

  void copy(BufferId from, BufferId to, const std::string& bytes) override {
    out_.line("copy_bytes({}, {}, {});", pointer(to), pointer(from), bytes);
  }

  void assert_true(BufferId condition, const std::string& message) override {
    fail_if(fmt::format("load({}) == 0", pointer(condition)), "kAssertionFailed", message);
  }
};

std::string write_code(const LibraryWriter& library, const std::string& name, std::size_t graphs, bool portable) {
  std::set<std::string_view> headers = library.parts.kernels.headers();
  if (library.parts.prints) headers.insert({"library/print", "simd/storage"});
  if (library.parts.has_strings) headers.insert("library/texts");
  if (library.parts.has_strands) headers.insert("library/strands");
  headers.insert({"library/instance", "simd/lanes", "simd/maths"});
  CodeWriter out;
  const std::string building =
      library.parts.target.is_micro()
          ? fmt::format("Build each {}*.cpp with GCC or Clang. They need no flag.", name)
          : fmt::format("Build each {}*.cpp with this folder on the include path, and with\n// {}", name,
                        join(required_compiler_flags(), " "));
  library.open_code("its kernels, then its graphs.\n// " + building,
                    library.definitions() + library.includes({headers.begin(), headers.end()}), out);
  out.append("namespace {\n\n");
  library.parts.kernels.write(out);
  library.write_graphs(out);
  const bool has_tiles = !library.parts.target.is_micro() &&
                         std::ranges::any_of(headers, [](std::string_view each) { return each.ends_with("_tile"); });
  const std::string asked = headers.contains("kernels/narrow_contraction") || headers.contains("kernels/staged") ||
                                    headers.contains("kernels/block_tile")
                                ? fmt::format("ingot_runtime::asked_extensions(/*portable=*/{}, /*large=*/{})",
                                              portable, headers.contains("kernels/amx_tile"))
                                : "0";
  out.append(fmt::format(kCodeClosing, code_symbol(name), graphs,
                         has_tiles ? fmt::format(",\n    {}, ingot_runtime::usable_tiles", asked) : ", 0, nullptr"));
  return out.text();
}

}  // namespace

std::vector<std::string> overriding_compiler_flags() {
  // GCC's loop optimiser may form an address from a null base. Without the last flag, a later pass takes a store there
  // for unreachable, and drops the calls of its function.
  return {"-fno-fast-math", "-ffp-contract=off", "-fno-math-errno", "-fno-lto", "-fno-delete-null-pointer-checks"};
}

std::vector<std::string> required_compiler_flags() {
  std::vector<std::string> flags = {"-std=c++17", "-O2", "-fno-exceptions", "-fno-rtti", "-Wno-psabi"};
  std::ranges::copy(overriding_compiler_flags(), std::back_inserter(flags));
  return flags;
}

std::vector<std::string> optional_sources(const std::string& name) {
  std::vector<std::string> sources = {name + ".main.cpp", name + ".kernels.cu", name + ".weights.h"};
  for (const Variant& variant : kVariants) sources.push_back(variant_file(name, variant));
  return sources;
}

GeneratedLibrary generate_cpu(const Module& module, const std::string& name, const GenerateOptions& options) {
  LibraryWriter library(module, describe_interface(module, name, options.target), options);
  for (const Graph& graph : module.graphs) {
    const Program program = plan_for_cpu(module, graph, options);
    library.short_indices = library.short_indices && options.target.is_micro() && fits_short_indices(program);
    CpuRunFunction(program, library.add_graph(program), library.parts).write();
  }
  library.short_indices = library.short_indices && is_short_index(library.parts.weights.byte_count()) &&
                          is_short_index(library.tensor_bytes());
  CodeWriter declarations, choice;
  declare_code(name, options.target.is_portable(), declarations);
  write_code_choice(name, options.target.is_portable(), choice);
  LibraryWriter::TargetText target{
      {{name + ".cpp", write_code(library, name, module.graphs.size(), options.target.is_portable())}},
      "library/calls",
      declarations.text(),
      choice.text(),
      (options.target.is_micro() ? kMicroOverheadBytes : kOverheadBytes) + library.tensor_bytes()};
  for (const Variant& variant : kVariants) {
    if (options.target.is_portable())
      target.files.emplace_back(variant_file(name, variant), write_variant(name, variant));
  }
  return library.finish(target);
}

}  // namespace ingot
