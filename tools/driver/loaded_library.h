// A generated library in this process, and instances of it, reached through its C interface alone.
#pragma once

#include "runtime/core/api.h"
#include "tools/driver/build.h"

namespace ingot {

class LoadedLibrary {
 public:
  // Throws an Error unless the object holds a library of that name, with a layout that is known.
  LoadedLibrary(SharedObject object, std::string name);

  template <typename Function>
  Function* find(const char* function) const {
    return reinterpret_cast<Function*>(address_of(function));
  }

 private:
  void* address_of(const char* function) const;

  SharedObject object_;
  std::string name_;

 public:
  const ingot_model_description* info;
  // Only these are called in timed loops; the rest are looked up when needed.
  int (*sizes)(int graph, std::int64_t* dims);
  int (*call)(void* instance, int graph, std::int64_t* dims, const void* const* inputs, void* const* outputs);

  Device device = Device::cpu;
  int gpu = 0;
  std::string weights_file;                 // If they are external.
  std::shared_ptr<TemporaryFolder> folder;  // Of files that must last as long.
};

// Generates, builds and loads a module. `generated` no longer has its files.
struct BuiltLibrary {
  BuiltLibrary(const Module& module, const BuildOptions& options);

  GeneratedLibrary generated;
  std::shared_ptr<const LoadedLibrary> loaded;
};

// A shared library from `compile`, as its file is now: the system would give the one that it loaded from that path
// before. By default, its name follows from the file's, and external weights lie beside it.
std::shared_ptr<const LoadedLibrary> open_library(const std::string& path, std::string name,
                                                  const std::string& weights_file);

class LibraryInstance {
 public:
  LibraryInstance(std::shared_ptr<const LoadedLibrary> library, int threads,
                  std::function<void(std::string_view)> print);
  LibraryInstance(const LibraryInstance&) = delete;
  LibraryInstance& operator=(const LibraryInstance&) = delete;
  ~LibraryInstance();

  void* handle() const { return handle_; }
  void check(int status) const;  // Throws an Error, with the instance's own account of it, unless it is ingot_ok.

  // Calls N_<function> with the instance first. The arguments must have exactly its parameters' types.
  template <typename Result = int, typename... Parameters>
  Result invoke(const char* function, Parameters... arguments) const {
    return library_->find<Result(void*, Parameters...)>(function)(handle_, arguments...);
  }

 private:
  std::shared_ptr<const LoadedLibrary> library_;
  std::function<void(std::string_view)> print_;
  void* handle_ = nullptr;
};

Ints shape_of(const ingot_tensor_description& tensor, std::span<const std::int64_t> dims);

}  // namespace ingot
