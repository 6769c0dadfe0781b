#include "tools/driver/loaded_library.h"

#include <filesystem>

#include "frontend/common/files.h"
#include "tools/driver/cuda_loading.h"
#include "tools/driver/os.h"

namespace ingot {
namespace {

// Every library that is built to be loaded has the same name, so that a cache entry serves a model wherever its file
// is.
constexpr const char* kLibraryName = "model";

SharedObject load_library(const GeneratedLibrary& library, const BuildOptions& options) {
  if (options.device == Device::cuda) return load_for_gpu(library, kLibraryName, options);
  if (options.device == Device::cuda_emulator) return load_for_emulator(library, options);
  return load_shared_object(library, options.toolchain, options.cache);
}

}  // namespace

LoadedLibrary::LoadedLibrary(SharedObject object, std::string name)
    : object_(std::move(object)),
      name_(std::move(name)),
      info(find<const ingot_model_description*()>("info")()),
      sizes(find<std::remove_pointer_t<decltype(sizes)>>("sizes")),
      call(find<std::remove_pointer_t<decltype(call)>>("call")) {
  if (info->layout_version != 1) throw Error("the library is from a newer release of Ingot", "upgrade this one");
}

void* LoadedLibrary::address_of(const char* function) const {
  if (void* address = os::find_symbol(object_.get(), fmt::format("{}_{}", name_, function))) return address;
  throw Error(fmt::format("the library has no function {}_{}", name_, function),
              "if it was compiled under another name, give that with " + option(Option::name));
}

BuiltLibrary::BuiltLibrary(const Module& module, const BuildOptions& options)
    : generated(generate_library(module, kLibraryName, options)) {
  std::shared_ptr<TemporaryFolder> folder;
  std::erase_if(generated.files, [&](const GeneratedFile& file) {
    if (file.path != generated.external_weights) return false;
    options.report("writing weights");
    folder = std::make_shared<TemporaryFolder>();
    write_file(*folder / file.path, file.write);
    return true;
  });
  options.report("compiling C++");
  auto library = std::make_shared<LoadedLibrary>(load_library(generated, options), kLibraryName);
  generated.files.clear();  // They hold the weights, which the shared object now has.
  library->device = options.device;
  library->gpu = options.cuda.device;
  library->weights_file = folder ? *folder / generated.external_weights : "";
  library->folder = std::move(folder);
  loaded = std::move(library);
}

std::shared_ptr<const LoadedLibrary> open_library(const std::string& path, std::string name,
                                                  const std::string& weights_file) try {
  if (name.empty())
    name = stem_of(path).substr(stem_of(path).starts_with("lib") && extension_of(path) != ".dll" ? 3 : 0);
  const Bytes file = map_file(path);
  if (file.view.starts_with("!<arch>"))
    throw Error("a static library cannot be loaded", "build it with " + option(Option::emit, {}, "shared"));
  const auto folder = std::make_shared<TemporaryFolder>();
  const std::string copy = *folder / "library.copy";  // Windows would add an extension to a name that has none.
  write_file(copy, file.view);
  SharedObject object = open_shared_object(copy, folder);
  if (!object) {
    std::string cause = os::load_failure();
    if (cause.starts_with(copy + ": ")) cause.erase(0, copy.size() + 2);
    throw Error("cannot load the library: " + cause,
                "give one that was built for this machine with " + option(Option::emit, {}, "shared"));
  }
  auto library = std::make_shared<LoadedLibrary>(std::move(object), name);
  library->weights_file =
      text_of(std::filesystem::absolute(weights_file.empty() ? path_beside(path, name + ".weights") : weights_file));
  return library;
} catch (const Error& error) {
  throw error.at(file_location(path));
}

LibraryInstance::LibraryInstance(std::shared_ptr<const LoadedLibrary> library, int threads,
                                 std::function<void(std::string_view)> print)
    : library_(std::move(library)), print_(std::move(print)) {
  ingot_options options{.threads = threads, .user = this, .weights_path = library_->weights_file.c_str()};
  options.device = library_->gpu;
  options.print = [](void* self, const char* text, std::size_t length) {
    static_cast<LibraryInstance*>(self)->print_({text, length});
  };
  const int status = library_->find<int(const ingot_options*, void**)>("create")(&options, &handle_);
  if (status >= ingot_file_error && status <= ingot_damaged_file) {
    throw Error(fmt::format("cannot read the weights: {}", library_->find<const char*(int)>("status_text")(status)),
                "name the file that was built with the library: " + option(Option::weights),
                file_location(library_->weights_file));
  }
  check(status);
}

LibraryInstance::~LibraryInstance() { invoke<void>("destroy"); }

void LibraryInstance::check(int status) const {
  if (status == ingot_ok) return;
  // Under CUDA, the null instance has the detail of a failed creation.
  const bool has_detail = handle_ != nullptr || library_->device != Device::cpu;
  const char* detail = has_detail ? invoke<const char*>("error") : nullptr;
  if (detail == nullptr || *detail == '\0') detail = library_->find<const char*(int)>("status_text")(status);
  // The emulator fails only code that breaks CUDA's rules.
  if (status == ingot_device_error && library_->device == Device::cuda_emulator) throw InternalError(detail);
  throw Error(detail,
              status == ingot_over_capacity ? "raise the bound with " + option(Option::dim, "NAME", "0..N") : "");
}

Ints shape_of(const ingot_tensor_description& tensor, std::span<const std::int64_t> dims) {
  Ints shape(tensor.shape, tensor.shape + tensor.rank);
  for (std::int64_t& size : shape) size = size >= 0 ? size : dims[-1 - size];
  return shape;
}

}  // namespace ingot
