// The runtime's calls that launch kernels, directly or as the nodes of a graph.
#include <cstring>
#include <queue>

#include "tools/emulator/capture.h"
#include "tools/emulator/grid.h"
#include "tools/emulator/memory.h"
#include "tools/emulator/streams.h"

using namespace ingot_emulator;

namespace {

constexpr size_t kMostArgumentBytes = 4096;
constexpr unsigned kMostBlocks = 0x7fffffff;

const Kernel& kernel_at(const void* address) {
  if (address == nullptr || is_device_pointer(address) ||
      std::memcmp(address, &Kernel::kMagic, sizeof Kernel::kMagic) != 0) {
    fail(cudaErrorInvalidDeviceFunction, "the kernel's address did not come from INGOT_KERNEL_ADDRESS");
  }
  const Kernel& kernel = *static_cast<const Kernel*>(address);
  if (!*kernel.is_registered) fail(cudaErrorInvalidDeviceFunction, "the kernel has not been registered yet");
  return kernel;
}

std::vector<char> pack_arguments(const Kernel& kernel, void** arguments) {
  std::vector<char> packed;
  for (size_t i = 0; kernel.parameters[i].bytes != 0; ++i) {
    const auto [bytes, alignment] = kernel.parameters[i];
    if (arguments == nullptr || arguments[i] == nullptr) {
      fail(cudaErrorInvalidValue, "the pointer to argument %zu is null", i);
    }
    const size_t offset = (packed.size() + alignment - 1) / alignment * alignment;
    packed.resize(offset + bytes);
    std::memcpy(packed.data() + offset, arguments[i], bytes);
  }
  if (packed.size() > kMostArgumentBytes) {
    fail(cudaErrorInvalidValue, "kernel %s takes %zu bytes of arguments, and may take %zu",
         std::string(name_of(kernel)).c_str(), packed.size(), kMostArgumentBytes);
  }
  return packed;
}

Work launch_of(const void* address, dim3 grid, dim3 block, void** arguments, size_t shared_bytes) {
  const Kernel& kernel = kernel_at(address);
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || grid.x > kMostBlocks || block.x == 0 || block.y == 0 ||
      block.z == 0 || block.x > kMostThreads) {
    fail(cudaErrorInvalidConfiguration,
         "kernel %s has %u x %u x %u blocks of %u x %u x %u threads, and may have 1 to %u blocks of 1 to %u",
         std::string(name_of(kernel)).c_str(), grid.x, grid.y, grid.z, block.x, block.y, block.z, kMostBlocks,
         kMostThreads);
  }
  if (grid.y > 1 || grid.z > 1 || block.y > 1 || block.z > 1 || shared_bytes != 0) {
    fail(cudaErrorNotSupported, "the emulator has only grids and blocks in x, and static shared memory");
  }
  return [&kernel, packed = pack_arguments(kernel, arguments), grid, block, device = current_device()] {
    expose_to_kernels(device);
    run_grid(kernel, packed.data(), grid.x, block.x, machine().settings.reverse);
  };
}

Work launch_of(const cudaKernelNodeParams* parameters) {
  const cudaKernelNodeParams& launch = required(parameters, "the parameters");
  if (launch.extra != nullptr) fail(cudaErrorNotSupported, "the emulator takes arguments only in kernelParams");
  return launch_of(launch.func, launch.gridDim, launch.blockDim, launch.kernelParams, launch.sharedMemBytes);
}

// Of the nodes that are free to run, the latest goes first. A missing dependency thus reverses two nodes.
void run_graph(const Graph& graph) {
  std::vector<std::vector<size_t>> dependents(graph.nodes.size());
  std::vector<size_t> awaited;
  std::priority_queue<size_t> ready;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const size_t dependency : graph.nodes[i].dependencies) dependents[dependency].push_back(i);
    awaited.push_back(graph.nodes[i].dependencies.size());
    if (awaited.back() == 0) ready.push(i);
  }
  while (!ready.empty()) {
    const size_t node = ready.top();
    ready.pop();
    graph.nodes[node].work();
    for (const size_t dependent : dependents[node]) {
      if (--awaited[dependent] == 0) ready.push(dependent);
    }
  }
}

void instantiate(cudaGraphExec_t* handle, cudaGraph_t source, unsigned long long flags) {
  if (flags != 0) fail(cudaErrorNotSupported, "the emulator takes no flags here");
  cudaGraphExec_t& result = required(handle, "the executable graph");
  const Graph& graph = machine().graphs.at(source);
  for (const Graph::Node& node : graph.nodes) require_current(node.device, "graph");
  result = machine().executables.add({current_device(), source, std::make_shared<Graph>(graph)});
  ++machine().counters.graphs_instantiated;
}

}  // namespace

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return runtime_call(__func__, [&] {
    kernel_at(kernel);
    required(attributes, "the attributes") = {.maxThreadsPerBlock = kMostThreads};
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return runtime_call(__func__, [&] {
    const Mark queued = submit(stream_of(stream), launch_of(kernel, grid, block, arguments, shared_bytes));
    if (queued.stream) ++machine().counters.kernel_launches;
  });
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return runtime_call(__func__, [&] {
    if (flags != 0) fail(cudaErrorInvalidValue, "the flags 0x%x are unknown", flags);
    cudaGraph_t& result = required(graph, "the graph");
    result = machine().graphs.add({});
  });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                   size_t dependency_count, const cudaKernelNodeParams* parameters) {
  return runtime_call(__func__, [&] {
    cudaGraphNode_t& result = required(node, "the node");
    Graph& owner = machine().graphs.at(graph);
    if (dependency_count != 0) required(dependencies, "the dependencies");
    std::set<size_t> earlier;
    for (size_t i = 0; i < dependency_count; ++i) {
      const auto found = owner.node_by_handle.find(dependencies[i]);
      if (found == owner.node_by_handle.end()) fail(cudaErrorInvalidValue, "dependency %zu is not in this graph", i);
      if (!earlier.insert(found->second).second) fail(cudaErrorInvalidValue, "dependency %zu is a repeat", i);
    }
    Work work = launch_of(parameters);
    result = static_cast<cudaGraphNode_t>(new_handle());
    owner.node_by_handle[result] = owner.nodes.size();
    owner.nodes.push_back({std::move(work), std::move(earlier), current_device()});
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return runtime_call(__func__, [&] { instantiate(executable, graph, flags); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return runtime_call(__func__, [&] { instantiate(executable, graph, flags); });
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* parameters) {
  return runtime_call(__func__, [&] {
    Executable& ready = machine().executables.at(executable);
    require_current(ready.device, "executable graph");
    machine().graphs.at(ready.source);  // The node must still exist.
    const auto found = ready.graph->node_by_handle.find(node);
    if (found == ready.graph->node_by_handle.end()) fail(cudaErrorInvalidValue, "the node is not in this graph");
    const size_t index = found->second;
    if (ready.graph.use_count() > 1) ready.graph = std::make_shared<Graph>(*ready.graph);
    ready.graph->nodes[index].work = launch_of(parameters);
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return runtime_call(__func__, [&] {
    Executable& graph = machine().executables.at(executable);
    require_current(graph.device, "executable graph");
    const std::shared_ptr<Stream> found = stream_of(stream);
    forbid_if_capturing(*found);
    // Launches of one graph never overlap, even on different streams.
    graph.last_launch = submit(found, [launched = graph.graph, previous = graph.last_launch] {
      run_until(previous);
      run_graph(*launched);
    });
    for (const Graph::Node& node : graph.graph->nodes) {
      if (node.records != nullptr) machine().events.at(node.records).mark = graph.last_launch;
    }
    ++machine().counters.graph_launches;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtime_call(__func__, [&] { machine().graphs.remove(graph); }, AfterFault::release);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return runtime_call(__func__, [&] { machine().executables.remove(executable); }, AfterFault::release);
}
