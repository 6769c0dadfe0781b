#include "tools/driver/nvrtc.h"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "frontend/common/files.h"

namespace ingot {
namespace {

// From nvrtc.h.
constexpr int kCompilationError = 6;

// From this version on, NVRTC keeps a cache in the driver. Ingot has its own, and a hit would leave the log empty.
constexpr int kFirstWithCache = 1209;

const Message kInstallHint = "install it, or name another toolkit's compiler with " + option(Option::nvcc);

std::string find_nvrtc(const CudaToolkit& toolkit) {
  if (const auto path = toolkit.find_library("nvrtc")) return *path;
  throw Error(fmt::format("the CUDA Toolkit has no NVRTC in {}", join(toolkit.library_folders, " or ")), kInstallHint);
}

// Sets `number` if the line has one just before these words.
void read_before(const std::string& line, std::string_view words, std::int64_t& number) {
  const std::size_t end = line.find(words);
  if (end == std::string::npos) return;
  std::size_t start = end;
  while (start > 0 && std::isdigit(static_cast<unsigned char>(line[start - 1])) != 0) --start;
  if (start < end) number = std::stoll(line.substr(start, end - start));
}

std::map<std::string, KernelResources> read_report(const std::string& log) {
  constexpr std::string_view kEntry = "Compiling entry function '", kProperties = "Function properties for ";
  std::map<std::string, KernelResources> kernels;
  std::string entry, described;  // A function that is not inlined has properties too.
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t at = line.find(kEntry); at != std::string::npos) {
      const std::size_t start = at + kEntry.size();
      entry = line.substr(start, line.find('\'', start) - start);
    }
    if (const std::size_t at = line.find(kProperties); at != std::string::npos)
      described = line.substr(at + kProperties.size());
    if (entry.empty()) continue;
    KernelResources& kernel = kernels[entry];
    read_before(line, " registers", kernel.registers);
    read_before(line, " bytes smem", kernel.shared_bytes);
    if (described != entry) continue;
    read_before(line, " bytes stack frame", kernel.stack_bytes);
    read_before(line, " bytes spill stores", kernel.spill_store_bytes);
    read_before(line, " bytes spill loads", kernel.spill_load_bytes);
  }
  return kernels;
}

}  // namespace

Nvrtc::Nvrtc(const CudaToolkit& toolkit)
    : include_folders_(toolkit.include_folders),
      path_(find_nvrtc(toolkit)),
      library_(path_, "cannot load NVRTC", kInstallHint) {
  // NVRTC opens this by its name alone, which fails where the loader does not search the toolkit.
  if (const auto builtins = toolkit.find_library("nvrtc-builtins"))
    SystemLibrary(*builtins, "cannot load NVRTC", kInstallHint);
}

int Nvrtc::version() const {
  int major = 0, minor = 0;
  library_.call("nvrtcVersion", &major, &minor);
  return 100 * major + minor;
}

std::vector<int> Nvrtc::architectures() const {
  int count = 0;
  library_.call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> numbers(count);
  library_.call("nvrtcGetSupportedArchs", numbers.data());
  std::ranges::sort(numbers);
  return numbers;
}

std::string Nvrtc::compile(const GeneratedLibrary& library, int architecture) const {
  const std::vector<int> known = architectures();
  const auto later = std::ranges::upper_bound(known, architecture);
  const int nearest = later == known.begin() ? architecture : *(later - 1);
  return run(library, nearest, nearest != architecture, {}).image;
}

std::map<std::string, KernelResources> Nvrtc::measure(const GeneratedLibrary& library, int architecture) const {
  const std::string log = run(library, architecture, false, {"--ptxas-options=-v"}).log;
  std::map<std::string, KernelResources> kernels = read_report(log);
  for (const std::string& function : library.device_functions) {
    if (!kernels.contains(function)) throw InternalError(fmt::format("NVRTC does not report {}:\n{}", function, log));
  }
  return kernels;
}

Nvrtc::Output Nvrtc::run(const GeneratedLibrary& library, int architecture, bool as_ptx, Command options) const {
  require_architecture("NVRTC", architecture, architectures());
  const TemporaryFolder folder;
  for (const GeneratedFile& file : library.files) {
    if (file.path == library.device_source || file.path.ends_with(".h")) write_file(folder / file.path, file.write);
  }
  options = options + Command{"-std=c++17", "--fmad=false", "-I" + folder.path(),
                              fmt::format("--gpu-architecture={}_{}", as_ptx ? "compute" : "sm", architecture)};
  if (version() >= kFirstWithCache) options.emplace_back("--no-cache");
  for (const std::string& include : include_folders_) options.push_back("-I" + include);
  const auto words = mapped(options, [](const std::string& option) { return option.c_str(); });

  const auto require = [&](int status) {
    if (status != 0) fail("NVRTC failed: {}", library_.call<const char*>("nvrtcGetErrorString", status));
  };
  const std::string source = read_file(folder / library.device_source);
  const char* const* no_headers = nullptr;
  void* program = nullptr;
  require(library_.call("nvrtcCreateProgram", &program, source.c_str(), library.device_source.c_str(), 0, no_headers,
                        no_headers));
  const auto destroy = [&](void** made) { library_.call("nvrtcDestroyProgram", made); };
  const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);
  const auto fetch = [&](const std::string& function) {
    std::size_t size = 0;
    require(library_.call((function + "Size").c_str(), program, &size));
    std::string bytes(size, '\0');
    require(library_.call(function.c_str(), program, bytes.data()));
    return bytes;
  };

  const int status = library_.call("nvrtcCompileProgram", program, static_cast<int>(words.size()), words.data());
  std::string log = fetch("nvrtcGetProgramLog");
  while (log.ends_with('\0')) log.pop_back();
  if (status != 0) {
    const std::string report = describe_failure(Command{"NVRTC"} + options, {status, log});
    if (status == kCompilationError) fail_on_device_code(report);
    fail("NVRTC failed: {}\n{}", library_.call<const char*>("nvrtcGetErrorString", status), report);
  }
  return {fetch(as_ptx ? "nvrtcGetPTX" : "nvrtcGetCUBIN"), log};
}

}  // namespace ingot
