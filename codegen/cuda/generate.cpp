// A library for CUDA: its kernels in a file of device code, and its graphs in one of plain C++ that launches them.
#include "codegen/generate.h"

#include <algorithm>

#include "codegen/cuda/dialect.h"
#include "codegen/cuda/library.h"
#include "codegen/cuda/schedule.h"
#include "codegen/cuda/tiled.h"
#include "codegen/host/library.h"
#include "codegen/kernel/lower.h"
#include "codegen/kernel/short_indices.h"
#include "compiler/analysis/trips.h"

namespace ingot {
namespace {

using namespace codegen;

constexpr std::string_view kDeviceClosing = R"(}}  // namespace ingot_runtime

#ifndef __CUDACC_RTC__
// nvcc registers the kernels in a constructor of this file, so no other file's can come between that one and this.
extern "C" {{
__attribute__((visibility("hidden"))) volatile bool {0}_ingot_has_kernels;
}}
__attribute__((constructor)) static void note_kernels() {{ {0}_ingot_has_kernels = true; }}

extern "C" __attribute__((visibility("hidden"))) const void* {0}_ingot_kernel(int index) {{
  using namespace ingot_runtime;
  switch (index) {{
{1}    default: return nullptr;
  }}
}}
#endif
)";

constexpr std::string_view kHostClosing = R"(
}}  // namespace
}}  // namespace ingot_runtime

extern "C" __attribute__((visibility("hidden"))) const void* {0}_ingot_kernel(int index);
extern "C" __attribute__((visibility("hidden"))) volatile bool {0}_ingot_has_kernels;
INGOT_DECLARE_DEVICE_CODE({0}_cuda_ingot_code) = {{
    {{"cuda", {1}, ingot_runtime::kGraphs, 0, nullptr}},
    {0}_ingot_kernel, ingot_runtime::kFaultSites, &{0}_ingot_has_kernels}};
)";

constexpr std::string_view kCodeChoice = R"(constexpr const Code& kBaseline = ::{}_cuda_ingot_code;
const Code& choose_code() {{ return kBaseline; }}

)";

// Room to align the block, the instance, and its queue of launches.
constexpr std::int64_t kHostBytes = kAlignment + kInstanceBytes + kLaunchBytes;

// What the device code of all the graphs has in common.
struct DeviceParts {
  std::vector<std::string> fault_sites;
  bool short_indices = true;
};

Program plan_for_cuda(const Module& module, const Graph& graph, const GenerateOptions& options, DeviceParts& device) {
  const std::vector<Attention> attentions =
      options.online_softmax ? find_attention(graph, suits_gpu) : std::vector<Attention>();
  std::vector<Chain> chains;
  NodeMap<const Attention*> ending_in;
  for (const Attention& attention : attentions) ending_in[chains.emplace_back(attention.stages).back()] = &attention;
  const SortedStarts sorted = find_sorted_starts(graph);
  const auto lower = [&](const Chain& chain) {
    if (chain.size() > 1) return lower_attention(*ending_in.at(chain.back()), options.schedules);
    if (const std::optional<Matrices> product = find_tiled_product(*chain[0]))
      return lower_to_gpu_tiles(*chain[0], *product, options);
    std::optional<Kernel> routine = lower_to_gpu_library(*chain[0], sorted);
    return routine ? std::move(*routine) : lower_to_loops(*chain[0]);
  };
  const auto schedule = [&](const Chain& chain) {
    Kernel kernel = lower(chain);
    schedule_launches(kernel);
    device.short_indices = device.short_indices && has_short_indices(kernel);
    return kernel;
  };
  return plan_program(module, graph, chains, schedule, {.on_device = true});
}

class CudaRunFunction final : public RunFunction {
 public:
  CudaRunFunction(const Program& program, const GraphInterface& interface, LibraryParts& library, DeviceParts& device)
      : RunFunction(program, interface, library), device_(device) {}

 private:
  std::string grow_arena(const std::string& bytes) override { return fmt::format("self.grow_arena({})", bytes); }

  void enter(const Buffer& buffer) override {
    if (buffer.kind == Buffer::Kind::input) {
      return out_.line("const void* const input{0} = self.receive(inputs[{0}], arena + {1}, {2});", buffer.index,
                       arena_offset(buffer), text(buffer.bytes));
    }
    const std::string is_input =
        fmt::format("is_among(outputs[{}], inputs, {})", buffer.index, interface_.inputs.size());
    out_.line("void* const output{0} = self.destination(outputs[{0}], arena + {1}, {2});", buffer.index,
              arena_offset(buffer), buffer.staged ? is_input : "false");
  }

  void leave(const Buffer& buffer, const std::string& bytes) override {
    out_.line("self.deliver(outputs[{0}], output{0}, {1});", buffer.index, bytes);
  }

  bool is_variable(BufferId id) const { return program_.buffers[id].kind == Buffer::Kind::variable; }

  std::size_t add_site(std::string_view status, const std::string& message) {
    device_.fault_sites.push_back(fmt::format("{{{}, {}}},", status, message));
    return device_.fault_sites.size();
  }

  std::string launch(const Step& step, const Launch& part, const std::string& fault) {
    const DeviceFunction function =
        print_for_cuda(*step.kernel, part, is_variable(step.buffers.back()), library_.names);
    const std::string& name = library_.kernels.add_function(function.printed);
    library_.kernels.latest_call().launches.push_back(name);
    // An index need not be checked, nor can it always be, for a result that is empty.
    const Dim count = element_count(step.node->output().shape());
    const Dim blocks = function.takes_site && count.low() <= 0 ? part.blocks * min(count, 1) : part.blocks;
    std::vector<std::string> arguments = {name, text(blocks)};
    if (function.takes_state) arguments.emplace_back("self.state");
    if (function.takes_site) arguments.push_back(fmt::format("self.site({})", add_site("kIndexOutOfRange", fault)));
    if (part.rounds) arguments.push_back(text(part.rounds->symbol));
    for (const Dim& size : function.printed.sizes) arguments.push_back(text(size));
    for (const std::size_t i : function.buffers)
      arguments.push_back(pointer(step.buffers[i], step.kernel->parameters[i].type.dtype));
    if (arguments.size() - 2 > kMostArguments) {
      throw Error(fmt::format("this needs {} tensors and open sizes in one kernel, and CUDA allows {}",
                              arguments.size() - 2, kMostArguments),
                  "fix some of the sizes with " + option(Option::dim) + ", or give equal sizes one name",
                  step.node->location);
    }
    std::string call = fmt::format("self.launch({})", join(arguments));
    if (!part.rounds) return call;
    const auto& [round, end, factor] = *part.rounds;
    return fmt::format("for (Index {0} = 1; {0} < {1}; {0} *= {2}) {3}", text(round), text(end), factor, call);
  }

  void call_kernel(const Step& step, std::size_t counter, const std::string& fault) override {
    const Statements& parts = step.kernel->body;
    // Checking every index first only protects a variable.
    const auto stop = std::ranges::find_if(parts, is<Stop>);
    std::vector<std::string> calls;
    for (auto part = stop == parts.end() || is_variable(step.buffers.back()) ? parts.begin() : stop;
         part != parts.end(); ++part) {
      if (part != stop) calls.push_back(launch(step, std::get<Launch>(*part), fault));
    }
    if (calls.size() == 1 && !std::get<Launch>(parts.back()).rounds)
      return out_.line("INGOT_TIMED({}, {});", counter, calls[0]);
    out_.block(
        fmt::format("INGOT_TIMED({}, [&]", counter),
        [&] {
          for (const std::string& call : calls) out_.line("{};", call);
        },
        "());");
  }

  void copy(BufferId from, BufferId to, const std::string& bytes) override {
    out_.line("self.copy({}, {}, {}, {});", pointer(to), pointer(from), bytes, is_variable(to));
  }

  void assert_true(BufferId condition, const std::string& message) override {
    out_.line("self.check({}, {});", pointer(condition), add_site("kAssertionFailed", message));
  }

  // The host need not wait for the device to test a condition that has no effect, if sizes settle it.
  std::optional<Dim> trips(const Node& loop) override {
    const auto only_computes = [](const auto& node) {
      return node->op == Op::kernel || node->op == Op::constant || node->op == Op::reshape;
    };
    const Trips counted = count_trips(loop);
    return counted.is_exact && std::ranges::all_of(loop.regions[0].nodes, only_computes) ? counted.most : std::nullopt;
  }

  void catch_up() override { out_.line("INGOT_TRY(self.wait());"); }

  std::string readable(BufferId id, const Type& type) override {
    out_.line("INGOT_TRY(self.fetch({}, {}));", pointer(id), text(byte_count(type)));
    return fmt::format("as<{}>(self.fetched)", stored_type(type.dtype));
  }

  DeviceParts& device_;
};

std::string write_device_code(const LibraryWriter& library, const DeviceParts& device, const std::string& name,
                              const std::vector<std::string>& functions) {
  // The first header sets the others up for a GPU.
  std::vector<std::string_view> headers = {"cuda/faults"};
  std::ranges::copy(library.parts.kernels.headers(), std::back_inserter(headers));
  CodeWriter out;
  library.open_code(
      "its kernels.\n// nvcc and NVRTC both take this file, with -std=c++17 --fmad=false and no fast-math.",
      (device.short_indices ? "#define INGOT_SHORT_INDEX\n" : "") + library.includes(headers), out);
  out.blank();
  library.parts.kernels.write(out);
  std::string cases;
  for (std::size_t i = 0; i < functions.size(); ++i)
    cases += fmt::format("    case {}: return INGOT_KERNEL_ADDRESS({});\n", i, functions[i]);
  out.append(fmt::format(kDeviceClosing, name, cases));
  return out.text();
}

std::string write_host_code(const LibraryWriter& library, const DeviceParts& device, const std::string& name,
                            const std::vector<std::string>& functions, std::size_t graphs) {
  std::vector<std::string_view> headers = {"cuda/instance", "simd/lanes"};
  if (library.parts.prints) headers.insert(headers.end(), {"library/print", "simd/storage"});
  CodeWriter out;
  library.open_code(
      fmt::format(
          "its graphs, which launch the kernels of {0}.kernels.cu.\n// Build each {0}*.cpp with this folder and "
          "CUDA's headers on the include path, and with\n// {1}",
          name, join(required_compiler_flags(), " ")),
      library.includes(headers), out);
  out.append("namespace {\n\n");
  out.block(
      "enum Function : int",
      [&] {
        for (const std::string& function : functions) out.line("{},", function);
      },
      ";");
  out.blank();
  out.block(
      "constexpr FaultSite kFaultSites[] =",
      [&] {
        out.line("{{kOk, \"\"}},");
        for (const std::string& site : device.fault_sites) out.raw_line(site);
      },
      ";");
  out.blank();
  library.write_graphs(out);
  out.append(fmt::format(kHostClosing, name, graphs));
  return out.text();
}

}  // namespace

GeneratedLibrary generate_cuda(const Module& module, const std::string& name, const GenerateOptions& options) {
  LibraryWriter library(module, describe_interface(module, name, options.target), options);
  DeviceParts device;
  for (const Graph& graph : module.graphs) {
    const Program program = plan_for_cuda(module, graph, options, device);
    CudaRunFunction(program, library.add_graph(program), library.parts, device).write();
  }
  std::vector<std::string> functions = library.parts.kernels.function_names();
  functions.insert(functions.begin(), {"copy_kernel", "assert_kernel"});
  const std::string device_source = name + ".kernels.cu";
  GeneratedLibrary result = library.finish({
      {{name + ".cpp", write_host_code(library, device, name, functions, module.graphs.size())},
       {device_source, write_device_code(library, device, name, functions)}},
      "cuda/calls",
      fmt::format("INGOT_DECLARE_DEVICE_CODE({}_cuda_ingot_code);\n", name),
      fmt::format(kCodeChoice, name),
      kHostBytes + aligned(8 * std::ssize(functions), kAlignment).value(),
      functions.size(),
  });
  result.device_source = device_source;
  result.device_functions = std::move(functions);
  return result;
}

}  // namespace ingot
