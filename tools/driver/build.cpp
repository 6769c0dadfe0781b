#include "tools/driver/build.h"

#include <filesystem>

#include "compiler/ir/rewrite.h"
#include "frontend/files.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error("cannot make the folder: " + error.message(), "choose another with -o", file_location(folder));
}

// Finds what would stop a move before the first file is moved.
void prepare_target(const fs::path& target, const std::vector<std::string>& model_files) {
  std::error_code error;
  if (fs::is_directory(target, error)) {
    throw Error("a folder is in the way of this file", "remove it, or choose another --name", file_location(target));
  }
  for (const std::string& file : model_files) {
    if (!fs::equivalent(file, target, error)) continue;
    throw Error("the output would replace a file of the model", "choose another -o or --name", file_location(target));
  }
  make_folder(target.parent_path());
}

}  // namespace

GeneratedLibrary generate_library(const Module& module, const std::string& name, const BuildOptions& options) {
  options.report("optimising");
  Module copy{.variables = module.variables};
  for (const Graph& graph : module.graphs) {
    copy.graphs.push_back(rewrite(graph, [](Rewriter&, const Node&, const Values&) { return std::nullopt; }));
  }
  const Module fused = run_passes(std::move(copy), options.passes);
  options.report("generating code");
  const PassOptions& passes = options.passes;
  return generate_cpu(fused, name, {.winograd = passes.optimise && !passes.small && !passes.strict});
}

GeneratedLibrary compile_to_folder(const LoadedModel& model, const std::string& name, Emit emit,
                                   const std::string& folder, const BuildOptions& options) {
  GeneratedLibrary library = generate_library(model.module, name, options);
  const std::string archive = fmt::format("lib{}.a", name);
  std::vector<std::string> products;
  products.reserve(library.files.size() + 1);
  for (const GeneratedFile& file : library.files) products.push_back(file.path);

  make_folder(folder);
  const TemporaryFolder staging(folder);
  options.report("writing sources");
  write_sources(library, staging.path());
  if (emit == Emit::static_library) {
    options.report("compiling C++");
    build_archive(library, options.toolchain, staging.path(), archive);
    products.push_back(archive);
  }

  for (const std::string& product : products) prepare_target(fs::path(folder) / product, model.files);
  std::error_code error;
  // An archive from an earlier compile would not match the new header.
  if (emit == Emit::source) fs::remove(fs::path(folder) / archive, error);
  for (const std::string& product : products) {
    const fs::path target = fs::path(folder) / product;
    fs::rename(staging / product, target, error);
    if (error) throw Error("cannot write the file: " + error.message(), {}, file_location(target));
  }
  return library;
}

}  // namespace ingot
