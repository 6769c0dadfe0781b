#include "tools/driver/cuda_toolkit.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>
#include <sstream>

#include "frontend/common/files.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Older GPUs have no tensor cores, and run a warp's threads in lockstep.
constexpr int kOldestArchitecture = 70;

std::optional<int> architecture_number(std::string_view word) {
  if (word.starts_with("sm_")) word.remove_prefix(3);
  int number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

// nvcc may be a wrapper, or part of a package that spreads the toolkit about, so it is asked where the rest is.
CudaToolkit toolkit_of(const Command& nvcc) {
  const Command command = nvcc + Command{"--dryrun", "-E", "-x", "cu", "/dev/null"};
  const ProcessResult result = run_process(command);
  if (result.status != 0 || result.output.find("#$ ") == std::string::npos) {
    throw Error("this does not work as nvcc:\n" + describe_failure(command, result),
                "check " + option(Option::nvcc) + " and $CUDACXX, and that nvcc finds a C++ compiler");
  }
  CudaToolkit toolkit{.nvcc = nvcc};
  std::istringstream lines(result.output);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("#$ INCLUDES=") && !line.starts_with("#$ LIBRARIES=")) continue;
    for (const std::string& word : split_words(line.substr(line.find('=') + 1))) {
      if (!word.starts_with("-I") && !word.starts_with("-L")) continue;
      std::error_code error;
      const fs::path folder = fs::canonical(word.substr(2), error);
      // The libraries in stubs/ link, but do not run.
      if (error || folder.filename() == "stubs") continue;
      (word.starts_with("-I") ? toolkit.include_folders : toolkit.library_folders).push_back(text_of(folder));
    }
  }
  return toolkit;
}

std::optional<CudaToolkit> toolkit_in(const fs::path& root) {
  if (const auto nvcc = find_program(text_of(root / "bin/nvcc"))) return toolkit_of({*nvcc});
  std::error_code error;
  if (!fs::exists(root / "include/cuda_runtime_api.h", error)) return {};
  return CudaToolkit{{}, {text_of(root / "include")}, {text_of(root / "lib64"), text_of(root / "lib")}};
}

Command nvcc_command(const CudaToolkit& toolkit, const std::vector<int>& architectures, const Toolchain& host) {
  // runtime/target.cmake has the same flags. Without those for the host, the code that registers the kernels would
  // need the C++ library.
  Command command =
      toolkit.nvcc +
      Command{"-std=c++17",   "-O2",
              "--fmad=false", "--threads=0",
              "-w",           "-Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-rtti,-fno-threadsafe-statics"};
  for (const int architecture : architectures)
    command.push_back(fmt::format("-gencode=arch=compute_{0},code=sm_{0}", architecture));
  // The driver compiles this PTX for any later GPU.
  command.push_back(fmt::format("-gencode=arch=compute_{0},code=compute_{0}", architectures.back()));
  // A compiler that is given with arguments cannot be named to nvcc.
  if (const auto compiler = find_program(host.compiler.empty() ? environment_variable("CXX") : host.compiler))
    command.push_back("-ccbin=" + *compiler);
  return command;
}

}  // namespace

std::vector<int> parse_architectures(const std::string& text) {
  std::string spaced = text;
  std::ranges::replace(spaced, ',', ' ');
  std::set<int> numbers;
  for (const std::string& word : split_words(spaced)) {
    const std::optional<int> number = architecture_number(word);
    if (!number || *number < kOldestArchitecture) {
      throw UsageError(fmt::format("--cuda-arch: '{}' is not an architecture from {} up", word, kOldestArchitecture),
                       "give compute capabilities without the dot, as in 80,90 or sm_86");
    }
    numbers.insert(*number);
  }
  if (numbers.empty()) throw UsageError("--cuda-arch is empty", "give a list, such as 80,90");
  return {numbers.begin(), numbers.end()};
}

void require_architecture(const std::string& compiler, int architecture, const std::vector<int>& known) {
  if (std::ranges::count(known, architecture) > 0) return;
  std::vector<std::string> names;
  for (const int number : std::set(known.begin(), known.end())) names.push_back(std::to_string(number));
  throw Error(fmt::format("this {} cannot build for sm_{}", compiler, architecture), "it knows " + join(names));
}

std::optional<std::string> CudaToolkit::find_library(const std::string& name) const {
  const std::string file = fmt::format("lib{}.so", name);
  std::error_code error;
  for (const std::string& folder : library_folders) {
    if (std::string plain = text_of(fs::path(folder) / file); fs::exists(plain, error)) return plain;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      if (entry.path().filename().string().starts_with(file + ".")) return text_of(entry.path());
    }
  }
  return {};
}

std::string CudaToolkit::runtime_library() const {
  if (const auto path = find_library("cudart")) return *path;
  throw Error(fmt::format("the CUDA Toolkit has no libcudart.so in {}", join(library_folders, " or ")),
              "install its runtime, or name another toolkit's compiler with " + option(Option::nvcc));
}

CudaToolkit find_cuda_toolkit(const CudaOptions& options) {
  const std::string chosen = options.nvcc.empty() ? environment_variable("CUDACXX") : options.nvcc;
  if (const auto nvcc = find_tool(chosen.empty() ? "nvcc" : chosen)) return toolkit_of(*nvcc);
  if (!chosen.empty()) {
    throw Error(fmt::format("cannot find the CUDA compiler '{}'", chosen),
                options.nvcc.empty() ? Message("check $CUDACXX") : "check " + option(Option::nvcc));
  }
  std::vector<std::string> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const std::string root = environment_variable(variable); !root.empty())
      roots.push_back(text_of(fs::absolute(root)));
  }
  if (roots.empty()) roots = {"/usr/local/cuda", "/opt/cuda"};
  for (const std::string& root : roots) {
    if (const auto toolkit = toolkit_in(root)) return *toolkit;
  }
  throw Error(fmt::format("cannot find the CUDA Toolkit: nvcc is not on PATH, nor in {}", join(roots, " or ")),
              "install it, or name its compiler with " + option(Option::nvcc) + "; " +
                  option(Option::emit, {}, "source") + " and " + option(Option::engine, {}, "cuda-emulator") +
                  " need none");
}

Toolchain with_cuda_runtime(Toolchain toolchain, const CudaToolkit& toolkit) {
  for (const std::string& folder : toolkit.include_folders) toolchain.flags.push_back("-I" + folder);
  const fs::path runtime = toolkit.runtime_library();
  toolchain.libraries = {text_of(runtime), "-Xlinker", "-rpath", "-Xlinker", text_of(runtime.parent_path())};
  return toolchain;
}

void require_nvcc(const CudaToolkit& toolkit, const std::vector<int>& architectures) {
  if (toolkit.nvcc.empty()) {
    throw Error(fmt::format("the CUDA Toolkit around {} has no nvcc", toolkit.include_folders.front()),
                "install it, or name one with " + option(Option::nvcc));
  }
  const ProcessResult listed = run_process(toolkit.nvcc + Command{"--list-gpu-code"});
  if (listed.status != 0) return;  // Building will say what is wrong with it.
  std::vector<int> known;
  for (const std::string& word : split_words(listed.output)) {
    if (const auto number = architecture_number(word)) known.push_back(*number);
  }
  for (const int architecture : architectures) require_architecture("nvcc", architecture, known);
}

std::string build_device_object(const GeneratedLibrary& library, const CudaToolkit& toolkit,
                                const std::vector<int>& architectures, const Toolchain& host,
                                const std::string& folder) {
  const std::string object = text_of(fs::path(library.device_source).replace_extension(".o"));
  const Command nvcc = nvcc_command(toolkit, architectures, host);
  // Its temporary files go in the folder, which is removed even after an interrupt.
  const Command command = nvcc + Command{"--objdir-as-tempdir", "-c", library.device_source, "-o", object};
  const ProcessResult result = run_process(command, folder);
  if (result.status == 0) return object;

  const TemporaryFolder scratch;
  write_file(scratch / "probe.cu", "__global__ void probe() {}\n");
  const Command probe = nvcc + Command{"-c", "probe.cu"};
  if (const ProcessResult probed = run_process(probe, scratch.path()); probed.status != 0) {
    throw Error(
        "nvcc fails even on a trivial file:\n" + describe_failure(probe, probed),
        "check " + option(Option::nvcc) + ", and name a C++ compiler that it supports with " + option(Option::cxx));
  }
  const std::string report = describe_failure(command, result);
  if (was_stopped(result))
    throw Error("nvcc was stopped:\n" + report, "check that there is enough memory and disk space");
  fail_on_device_code(report);
}

void fail_on_device_code(const std::string& report) {
  throw InternalError("the generated kernels do not build; `ingot compile --target cuda --emit source` writes them\n" +
                      report);
}

}  // namespace ingot
