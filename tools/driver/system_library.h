// A shared library that Ingot does not link, so that it builds and starts on a machine without it.
#pragma once

#include "tools/driver/options.h"
#include "tools/driver/os.h"

namespace ingot {

class SystemLibrary {
 public:
  // It is never unloaded, since CUDA's libraries start threads and register handlers for the exit.
  SystemLibrary(const std::string& path, const std::string& failure, const Message& hint, bool is_global = false)
      : path_(path), handle_(os::load_library(path, is_global)) {
    if (handle_ == nullptr) throw Error(fmt::format("{}: {}", failure, os::load_failure()), hint);
  }

  // Calls a C function. With no header to convert them, the arguments must have exactly its parameters' types.
  template <typename Result = int, typename... Parameters>
  Result call(const char* name, Parameters... arguments) const {
    void* address = os::find_symbol(handle_, name);
    if (address == nullptr) throw Error(fmt::format("{} has no function {}", path_, name), "install a newer one");
    return reinterpret_cast<Result (*)(Parameters...)>(address)(arguments...);
  }

 private:
  std::string path_;
  void* handle_;
};

}  // namespace ingot
