#include "tools/driver/build_files.h"

#include <ostream>

#include "codegen/package/embedded.h"

namespace ingot {
namespace {

// A later compile knows the file by its first line, which must therefore never change.
constexpr std::string_view kProject = R"(# Written by Ingot, which replaces this file unless this line is removed.
# It makes a library of each model in this folder, alone or through add_subdirectory().
cmake_minimum_required(VERSION 3.22)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(ingot_models LANGUAGES NONE)
  # A toolchain file may name a C compiler alone.
  if(CMAKE_C_COMPILER AND NOT CMAKE_CXX_COMPILER)
    enable_language(C)
  else()
    enable_language(CXX)
  endif()
endif()

file(GLOB files RELATIVE "${CMAKE_CURRENT_LIST_DIR}" CONFIGURE_DEPENDS *.api.cpp)
foreach(file IN LISTS files)
  get_filename_component(model "${file}" NAME_WE)
  include("${CMAKE_CURRENT_LIST_DIR}/${model}.cmake" OPTIONAL)
endforeach()
)";

constexpr std::string_view kModel = R"(# Written by Ingot. Including this file defines the library target {0}.
include_guard(GLOBAL)
include("${{CMAKE_CURRENT_LIST_DIR}}/{0}_runtime/target.cmake")
_ingot_add_library({0} {0} "${{CMAKE_CURRENT_LIST_DIR}}" {1} "${{BUILD_SHARED_LIBS}}"
                   SOURCES {2}{3})
)";

GeneratedFile text_file(std::string path, std::string text) {
  return {std::move(path), [text = std::move(text)](std::ostream& out) { out << text; }};
}

}  // namespace

std::vector<GeneratedFile> build_files(const GeneratedLibrary& library, const std::string& name,
                                       const BuildOptions& options) {
  std::string architectures;
  if (options.device != Device::cpu) {
    architectures = " CUDA_ARCH";
    for (const int architecture : options.cuda.architectures) architectures += fmt::format(" {}", architecture);
  }
  return {text_file(name + ".cmake",
                    fmt::format(kModel, name, options.toolchain.cpu, join(library.sources, " "), architectures)),
          text_file(name + "_runtime/target.cmake", std::string(runtime_files().at("target.cmake"))),
          text_file("CMakeLists.txt", std::string(kProject))};
}

}  // namespace ingot
