#include "tools/driver/cuda_loading.h"

#include <algorithm>
#include <ostream>

#include "codegen/package/embedded.h"
#include "tools/driver/gpu.h"
#include "tools/driver/installation.h"
#include "tools/driver/nvrtc.h"

namespace ingot {
namespace {

// The first CUDA runtime that loads an image itself.
constexpr int kOldestVersion = 1208;

// It stands in for the end of the device source, which only nvcc builds. A cudaKernel_t is good on any device, and the
// runtime takes one wherever it takes a kernel's address.
constexpr std::string_view kLoader = R"(// Finds the kernels of {0} in the image that NVRTC made, compiled by Ingot.
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>

asm(".pushsection .rodata\n.balign 64\n{0}_ingot_image:\n.incbin \"{0}.image\"\n.popsection");

#pragma GCC visibility push(hidden)
extern "C" const char {0}_ingot_image[];
extern "C" {{
volatile bool {0}_ingot_has_kernels = true;
}}

static const char* const kNames[] = {{{1}nullptr}};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static cudaLibrary_t library;
static bool watches_exit, has_exited;

// A load that fails is tried again, so that the cause is always the thread's last error.
extern "C" const void* {0}_ingot_kernel(int index) {{
  cudaKernel_t kernel = nullptr;
  pthread_mutex_lock(&mutex);
  if (!library && cudaLibraryLoadData(&library, {0}_ingot_image, nullptr, nullptr, 0, nullptr, nullptr, 0) != cudaSuccess)
    library = nullptr;
  if (library && !watches_exit) watches_exit = atexit([] {{ has_exited = true; }}) == 0;
  if (library && cudaLibraryGetKernel(&kernel, library, kNames[index]) != cudaSuccess) kernel = nullptr;
  pthread_mutex_unlock(&mutex);
  return kernel;
}}

// dlclose runs this before the handlers of atexit. exit runs it after them, when CUDA has shut down.
__attribute__((destructor)) static void unload() {{
  if (library && !has_exited) cudaLibraryUnload(library);
}}
)";

std::string write_loader(const GeneratedLibrary& library, const std::string& name) {
  std::string names;
  for (const std::string& function : library.device_functions) names += fmt::format("\"{}\", ", function);
  return fmt::format(kLoader, name, names);
}

}  // namespace

SharedObject load_for_gpu(const GeneratedLibrary& library, const std::string& name, const BuildOptions& options) {
  const Gpu gpu = find_gpu(options.cuda.device);
  const CudaToolkit toolkit = find_cuda_toolkit(options.cuda);
  const Nvrtc nvrtc(toolkit);
  if (nvrtc.version() < kOldestVersion) {
    throw Error(option(Option::engine, {}, "cuda") +
                    fmt::format(" needs CUDA 12.8, and this is {}.{}", nvrtc.version() / 100, nvrtc.version() % 100),
                "name a newer toolkit's compiler with " + option(Option::nvcc) +
                    ", or use `ingot compile --target cuda --emit exe`");
  }
  // Otherwise the runtime would be unloaded with each model, and leave its threads and contexts behind.
  const SystemLibrary runtime(toolkit.runtime_library(), "cannot load the CUDA runtime", "check the CUDA Toolkit");

  GeneratedLibrary whole = library;
  whole.sources.push_back(name + ".loader.cpp");
  whole.files.push_back({whole.sources.back(), [&](std::ostream& out) { out << write_loader(library, name); }});
  // Files are written only if the cache misses, so only then does NVRTC run.
  whole.files.push_back({name + ".image", [&](std::ostream& out) {
                           options.report("compiling kernels for " + gpu.name);
                           out << nvrtc.compile(library, gpu.architecture);
                           options.report("compiling C++");
                         }});
  whole.digest += fmt::format(" sm_{} {} {}", gpu.architecture, describe_file(nvrtc.path()),
                              describe_file(toolkit.runtime_library()));
  return load_shared_object(whole, with_cuda_runtime(options.toolchain, toolkit), options.cache);
}

SharedObject load_for_emulator(GeneratedLibrary library, const BuildOptions& options) {
  const SystemLibrary emulator(installed_file("lib/libingot-emulator.so", "the CUDA emulator"),
                               "cannot load the emulator", {}, /*is_global=*/true);
  for (const auto& [name, text] : emulator_headers())
    library.files.push_back({"emulator/" + name, [content = text](std::ostream& out) { out << content; }});
  library.sources.push_back(library.device_source);
  std::ranges::reverse(library.sources);  // The slowest to build start first.
  Toolchain toolchain = options.toolchain;
  toolchain.flags = Command{"-O1", "-Iemulator", "-fno-strict-aliasing"} + toolchain.flags;
  return load_shared_object(library, toolchain, options.cache);
}

}  // namespace ingot
