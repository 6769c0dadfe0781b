#include "tools/driver/build.h"

#include <filesystem>
#include <fstream>
#include <set>

#include "codegen/package/embedded.h"
#include "compiler/ir/rewrite.h"
#include "frontend/common/files.h"
#include "tools/driver/build_files.h"
#include "tools/driver/checkpoint.h"
#include "tools/driver/depfile.h"
#include "tools/driver/destinations.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw Error("cannot make the folder: " + error.message(), "choose another with " + option(Option::folder),
                file_location(text_of(folder)));
}

// Finds what would stop a move before the first file is moved.
void prepare_target(const fs::path& target, const std::vector<std::string>& model_files) {
  std::error_code error;
  if (fs::is_directory(target, error)) {
    throw Error("a folder is in the way of this file", "remove it, or choose another " + option(Option::name),
                file_location(text_of(target)));
  }
  require_not_input(text_of(target), model_files,
                    "choose another " + option(Option::folder) + " or " + option(Option::name));
  make_folder(target.parent_path());
}

std::string first_line(const fs::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

// With the folder on the include path, the model's header would be found in place of the C library's.
void warn_of_shadowing(const Destination& destination) {
  static const std::set<std::string> headers = {
      "alloca",   "assert", "ctype",  "io",     "process", "windows", "endian", "errno",   "fcntl",
      "features", "float",  "limits", "math",   "pthread", "sched",   "signal", "stdbool", "stddef",
      "stdint",   "stdio",  "stdlib", "string", "strings", "time",    "unistd"};
  if (!headers.contains(destination.name) || !destination.on_warning) return;
  destination.on_warning(format_report(
      "warning", fmt::format("{}.h has the name of a system header, and may hide it", destination.name),
      ("give it another name: " + option(Option::name, {}, destination.name + "_model")).text(destination.wording),
      file_location(destination.folder)));
}

// Each of the model's own files says so at its start.
bool is_ingots(const fs::path& file) {
  std::string start(200, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.starts_with("INGOTWTS") || start.starts_with("# Written by Ingot") ||
         start.find("compiled by Ingot") != std::string::npos;
}

bool is_runtime_file(const fs::path& file) {
  return std::ranges::any_of(runtime_files(),
                             [&](const auto& entry) { return fs::path(entry.first).filename() == file.filename(); });
}

// Every library holds the texts of the statuses, and so does a user's program that links one. Only Ingot's has its
// help.
bool is_ingots_product(const fs::path& file, Emit emit) {
  const char* text =
      emit == Emit::program ? "Files go to the inputs in order" : "the sizes are out of range or do not fit";
  release_mapped_pages();  // The product is as large as the model's weights.
  return map_file(text_of(file)).view.find(text) != std::string::npos;
}

bool is_ingots_imports(const fs::path& file, const std::string& name) {
  return read_file(text_of(file)).find(name + "_instruction_set") != std::string::npos;
}

// A user's net.cpp, net.weights or libnet.a may well stand beside net.onnx. Where the model has been compiled before, a
// file that every compile writes, and that does not look like Ingot's, is only a damaged one.
void protect_users_files(const GeneratedLibrary& library, const Destination& destination, System system) {
  const fs::path folder = destination.folder;
  const std::string& name = destination.name;
  const auto refuse = [](const fs::path& file, const Message& options) {
    throw Error("the output would replace this file, which Ingot did not write",
                "move it, or choose another " + options, file_location(text_of(file)));
  };
  const bool was_compiled = is_ingots(folder / (name + ".api.cpp"));
  const std::set<std::string> always = {name + ".h", name + ".cpp", name + ".weights"};
  for (const GeneratedFile& file : library.files) {
    const fs::path target = folder / file.path;
    if (!file.path.starts_with(name + ".") || (was_compiled && always.contains(file.path))) continue;
    if (holds_data(text_of(target)) && !is_ingots(target))
      refuse(target, option(Option::folder) + " or " + option(Option::name));
  }
  const fs::path product = folder / product_of(name, destination.emit, system);
  if (destination.emit != Emit::source && holds_data(text_of(product)) && !is_ingots_product(product, destination.emit))
    refuse(product, option(Option::folder) + " or " + option(Option::name));
  const std::string imports = destination.emit == Emit::shared_library ? import_library_of(name, system) : "";
  if (!imports.empty() && holds_data(text_of(folder / imports)) && !is_ingots_imports(folder / imports, name))
    refuse(folder / imports, option(Option::folder) + " or " + option(Option::name));
  // The last target of its first rule is a header.
  if (holds_data(destination.depfile) && first_line(destination.depfile).find(".h:") == std::string::npos)
    refuse(destination.depfile, option(Option::depfile));
}

// What an earlier compile has left that would not match this one.
std::vector<std::string> stale_files(const GeneratedLibrary& library, const Destination& destination,
                                     const TemporaryFolder& staging) {
  const std::string &name = destination.name, api = name + ".api.cpp";
  const fs::path folder = destination.folder;
  std::vector<std::string> stale = optional_sources(name);
  stale.insert(stale.end(), {name + ".cmake", name + ".kernels.cu"});
  std::erase_if(stale, [&](const std::string& file) { return !is_ingots(folder / file); });
  // A model's products may stand side by side. The source of its functions holds its hash.
  const auto is_unchanged = [&](const std::string& file) {
    return fs::is_regular_file(folder / file) && read_file(text_of(folder / file)) == read_file(staging / file);
  };
  if (!is_ingots(folder / api)) return stale;
  if (is_unchanged(library.header) && is_unchanged(api)) {
    std::erase(stale, name + ".main.cpp");
    return stale;
  }
  // Each model takes its own part of the runtime.
  std::error_code error;
  for (const fs::path& file : fs::recursive_directory_iterator(folder / (name + "_runtime"), error)) {
    if (is_runtime_file(file)) stale.push_back(text_of(file.lexically_relative(folder)));
  }
  for (const System system : {System::elf, System::apple, System::mingw, System::msvc}) {
    for (const Emit emit : {Emit::static_library, Emit::shared_library, Emit::program}) {
      const std::string product = product_of(name, emit, system);
      if (holds_data(text_of(folder / product)) && is_ingots_product(folder / product, emit)) stale.push_back(product);
    }
    const std::string imports = import_library_of(name, system);
    if (holds_data(text_of(folder / imports)) && is_ingots_imports(folder / imports, name)) stale.push_back(imports);
  }
  return stale;
}

// Nothing if the product needs none.
std::optional<CudaToolkit> toolkit_for(const Destination& destination, const BuildOptions& options) {
  if (options.device == Device::cpu || destination.emit == Emit::source) return {};
  CudaToolkit toolkit = find_cuda_toolkit(options.cuda);
  require_nvcc(toolkit, options.cuda.architectures);
  return toolkit;
}

void build_with_kernels(const GeneratedLibrary& library, Emit emit, const BuildOptions& options,
                        const std::optional<CudaToolkit>& toolkit, const std::string& folder,
                        const std::string& product) {
  Toolchain toolchain = options.toolchain;
  if (toolkit) {
    options.report("compiling kernels");
    toolchain = with_cuda_runtime(toolchain, *toolkit);
    toolchain.objects = {build_device_object(library, *toolkit, options.cuda.architectures, toolchain, folder)};
  }
  options.report("compiling C++");
  build_product(library, toolchain, emit, folder, product);
}

}  // namespace

std::string library_name(const std::string& given, const std::string& stem) {
  std::string name = to_identifier(given.empty() ? stem : given);
  if (given.empty() || name == given) return name;
  throw UsageError(option(Option::name, {}, given) + " cannot start a name in C",
                   "try " + option(Option::name, {}, name));
}

PassOptions BuildOptions::passes_for_target() const {
  PassOptions fitted = passes;
  fitted.is_for_host = device == Device::cpu && !is_for_micro();
  if (is_for_micro()) fitted.small = fitted.least_memory = true;
  return fitted;
}

GeneratedLibrary generate_library(const Module& module, const std::string& name, const BuildOptions& options, Emit emit,
                                  const std::vector<Variable>& omitted) {
  options.report("optimising");
  Module copy{.variables = module.variables};
  for (const Graph& graph : module.graphs) {
    copy.graphs.push_back(rewrite(graph, [](Rewriter&, const Node&, const Values&) { return std::nullopt; }));
  }
  const PassOptions passes = options.passes_for_target();
  const Module fused = run_passes(std::move(copy), passes);
  options.report("generating code");
  const auto generate = options.device == Device::cpu ? generate_cpu : generate_cuda;
  GenerateOptions settings{.target = {options.device, options.toolchain.cpu, 0, options.allows_tf32},
                           .winograd = passes.optimise && !passes.small && !passes.strict,
                           .weights = options.weights,
                           .program = emit == Emit::program,
                           .online_softmax = passes.optimise && !passes.strict,
                           .side_by_side = passes.optimise && !passes.small,
                           .strips = passes.optimise,
                           .checkpoint = checkpoint_layout(module.variables, omitted),
                           .schedules = Schedules(options.answers)};
  if (passes.optimise && passes.is_for_host) {
    settings.target.cache_bytes = settings.schedules.choose<std::int64_t>(
        {"cache bytes for chains", ""}, options.cache_bytes, {0, 256 << 10, 1 << 20, 2 << 20});
  }
  GeneratedLibrary library = generate(fused, name, settings);
  library.questions = settings.schedules.asked();
  return library;
}

CompiledFolder compile_to_folder(const LoadedModel& model, const Destination& destination,
                                 const BuildOptions& options) {
  const fs::path folder = destination.folder;
  const std::optional<CudaToolkit> toolkit = toolkit_for(destination, options);
  const System system = destination.emit == Emit::source ? System::elf : system_of(options.toolchain);
  const std::string product = product_of(destination.name, destination.emit, system);
  if (options.device != Device::cpu && system != System::elf)
    throw Error("CUDA libraries are only for Linux", "build for the CPU");
  GeneratedLibrary library = generate_library(model.module, destination.name, options, destination.emit, model.omitted);
  if (destination.emit == Emit::source)
    std::ranges::move(build_files(library, destination.name, options), std::back_inserter(library.files));
  const std::string dependencies =
      destination.depfile.empty()
          ? ""
          : depfile_text({text_of(folder / product), text_of(folder / library.header)}, model.files);

  protect_users_files(library, destination, system);
  warn_of_shadowing(destination);
  make_folder(folder);
  const TemporaryFolder staging(destination.folder);
  options.report("writing sources");
  write_sources(library, staging.path());
  std::vector<std::string> written;
  for (const GeneratedFile& file : library.files) {
    const fs::path target = folder / file.path;
    if (file.path != "CMakeLists.txt" || !fs::exists(target) || first_line(target) == first_line(staging / file.path)) {
      written.push_back(file.path);
    } else if (destination.on_warning) {
      destination.on_warning(format_report("warning", "this file is not Ingot's, so it is left as it is",
                                           fmt::format("include {}.cmake from it", destination.name),
                                           file_location(text_of(target))));
    }
  }
  if (destination.emit != Emit::source) {
    build_with_kernels(library, destination.emit, options, toolkit, staging.path(), product);
    written.push_back(product);
    const std::string imports = import_library_of(destination.name, system);
    if (destination.emit == Emit::shared_library && !imports.empty()) written.push_back(imports);
  }

  for (const std::string& file : written) prepare_target(folder / file, model.files);
  if (!destination.depfile.empty()) {
    prepare_target(fs::absolute(destination.depfile), model.files);
    write_file(destination.depfile, dependencies);
  }
  std::error_code error;
  for (const std::string& file : stale_files(library, destination, staging)) {
    if (std::ranges::count(written, file) == 0) fs::remove(folder / file, error);
  }
  for (const std::string& file : written) {
    fs::rename(staging / file, folder / file, error);
    if (error) throw Error("cannot write the file: " + error.message(), {}, file_location(text_of(folder / file)));
  }
  for (const fs::path& part : fs::directory_iterator(folder / (destination.name + "_runtime"))) {
    if (fs::is_directory(part)) fs::remove(part, error);  // Only if it is empty.
  }
  return {std::move(library), product};
}

}  // namespace ingot
