cmake_minimum_required(VERSION 3.22)
project(Ingot VERSION 0.2.0 DESCRIPTION "An ahead-of-time tensor-graph compiler" LANGUAGES NONE)

include(tools/cmake/add_model.cmake)
if(PROJECT_IS_TOP_LEVEL)
  enable_language(C CXX)
elseif(INGOT_EXECUTABLE)
  return()
elseif(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "This is a cross build, so an Ingot built here could not run on this machine. "
                      "Build or install one for this machine, and pass -DINGOT_EXECUTABLE=/path/to/ingot.")
else()
  enable_language(CXX)
  include(tools/cmake/subproject.cmake)
endif()

option(INGOT_BUILD_TESTS "Build Ingot's tests" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_INSTALL "Install Ingot with the project" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_WARNINGS_AS_ERRORS "Stop the build at a compiler warning" OFF)
option(INGOT_UNITY "Compile each folder as one file: faster from scratch, slower after a small change" ON)
option(INGOT_BUILD_PYTHON "Build the Python package; needs nanobind" OFF)
option(INGOT_FUZZ "Build the libFuzzer targets, and everything under ASan and UBSan; needs Clang" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(INGOT_CCACHE ccache)
  if(INGOT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Without these, ccache passes over every file that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros "${INGOT_CCACHE}")
    add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fpch-preprocess>)
  endif()
endif()

# Most of Ingot's code runs once for each node, so optimising it harder would only lengthen the first build.
# compiler/CMakeLists.txt raises this for what runs once for each element.
string(REPLACE "-O3" "-O1" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The same objects go into the program and into the shared library. CMake's own setting would give a program
# other flags than the precompiled headers have.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Ingot's paths are UTF-8. Other C++ libraries for Windows would read them in a code page.
if(WIN32 AND NOT INGOT_UTF8_PATHS AND
   NOT (CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12.4))
  message(FATAL_ERROR "For Windows, Ingot itself is built with MinGW-w64's GCC, 12.4 or later. A Visual Studio project "
                      "can use one that is installed, through find_package(Ingot) or INGOT_EXECUTABLE.")
elseif(WIN32)
  add_compile_options(-pthread -Wa,-mbig-obj)
  add_link_options(-static-libgcc -static-libstdc++)
else()
  add_compile_options(-fPIC -pthread)
endif()
# The C++ library, the reader of .cpp models and the CUDA emulator are only for Linux.
string(COMPARE EQUAL "${CMAKE_SYSTEM_NAME}" Linux ingot_for_linux)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include(tools/cmake/dependencies.cmake)

if(INGOT_FUZZ)
  add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined,fuzzer-no-link
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(ingot_settings INTERFACE)
target_include_directories(ingot_settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_options(ingot_settings INTERFACE -Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers
                       -ffp-contract=off $<$<BOOL:${INGOT_WARNINGS_AS_ERRORS}>:-Werror>
                       # GCC 12 reports overlaps that cannot happen inside std::string's operator+.
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
target_link_libraries(ingot_settings INTERFACE fmt::fmt)

# ingot_precompiled(NAME [header...]) makes a target whose precompiled headers others reuse. Parsing the standard
# library would otherwise be half of the build. clang-tidy runs without them, and so still finds a missing #include.
function(ingot_precompiled name)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/empty.cpp" CONTENT "")
  add_library(${name} OBJECT "${PROJECT_BINARY_DIR}/empty.cpp")
  target_link_libraries(${name} PRIVATE ingot_settings)
  target_precompile_headers(${name} PRIVATE <algorithm> <array> <charconv> <cmath> <filesystem> <functional> <map>
                            <memory> <numeric> <optional> <set> <span> <string> <unordered_map> <unordered_set>
                            <variant> <vector> <fmt/format.h> ${ARGN})
endfunction()
ingot_precompiled(ingot_headers)

# ingot_by_folder(TARGET) compiles the target's sources a folder at a time. Most of a small file's time goes on the
# same templates of the standard library, so this halves the build. Private names must differ within a folder.
function(ingot_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INGOT_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# ingot_sources(RESULT pattern...) finds the files for this system. Those that end in _posix or _windows are for one.
function(ingot_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "_posix[.]cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "_windows[.]cpp$")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
  # The macros of <windows.h> must reach no other file.
  list(FILTER sources INCLUDE REGEX "_windows[.]cpp$")
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# ingot_library(NAME [FOLDERS folder...] [USES target...]) builds every .cpp file under the folders, by default the
# current one. USES lists all that the library may depend on.
function(ingot_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;USES")
  if(NOT arg_FOLDERS)
    set(arg_FOLDERS .)
  endif()
  list(TRANSFORM arg_FOLDERS APPEND "/*.cpp")
  ingot_sources(sources ${arg_FOLDERS})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ingot_settings ${arg_USES})
  target_precompile_headers(${name} REUSE_FROM ingot_headers)
  ingot_by_folder(${name})
endfunction()

add_subdirectory(compiler)
add_subdirectory(frontend)
add_subdirectory(codegen)
add_subdirectory(tools)

if(INGOT_INSTALL)
  include(tools/cmake/install.cmake)
endif()
if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
