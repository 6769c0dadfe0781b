// A shared library that Ingot does not link, so that it builds and starts on a machine without it.
#pragma once

#include <dlfcn.h>

#include "tools/driver/options.h"

namespace ingot {

class SystemLibrary {
 public:
  // It is never unloaded, since CUDA's libraries start threads and register handlers for the exit.
  SystemLibrary(const std::string& path, const std::string& failure, const Message& hint, int scope = RTLD_LOCAL)
      : path_(path), handle_(::dlopen(path.c_str(), RTLD_NOW | scope)) {
    if (handle_ == nullptr) throw Error(fmt::format("{}: {}", failure, ::dlerror()), hint);
  }

  // Calls a C function. With no header to convert them, the arguments must have exactly its parameters' types.
  template <typename Result = int, typename... Parameters>
  Result call(const char* name, Parameters... arguments) const {
    void* address = ::dlsym(handle_, name);
    if (address == nullptr) throw Error(fmt::format("{} has no function {}", path_, name), "install a newer one");
    return reinterpret_cast<Result (*)(Parameters...)>(address)(arguments...);
  }

 private:
  std::string path_;
  void* handle_;
};

}  // namespace ingot
