# Finds the libraries that Ingot is built from, and names all that are missing at once.
set(missing "")

# ingot_require(TARGET DEBIAN_PACKAGE find_package-argument...). An enclosing project may have the target already.
macro(ingot_require target debian_package)
  if(NOT TARGET ${target})
    find_package(${ARGN} QUIET NO_MODULE)
  endif()
  if(NOT TARGET ${target})
    list(APPEND missing ${debian_package})
  endif()
endmacro()

# ingot_require_library(NAME DEBIAN_PACKAGE HEADER) makes ingot_NAME, for a C library that has no usable CMake package.
macro(ingot_require_library name debian_package header)
  find_path(INGOT_${name}_INCLUDE_DIR ${header})
  find_library(INGOT_${name}_LIBRARY ${name})
  if(INGOT_${name}_INCLUDE_DIR AND INGOT_${name}_LIBRARY)
    add_library(ingot_${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(ingot_${name} PROPERTIES IMPORTED_LOCATION "${INGOT_${name}_LIBRARY}"
                          INTERFACE_INCLUDE_DIRECTORIES "${INGOT_${name}_INCLUDE_DIR}")
  else()
    list(APPEND missing ${debian_package})
  endif()
endmacro()

ingot_require(fmt::fmt libfmt-dev fmt)
ingot_require(Eigen3::Eigen libeigen3-dev Eigen3 3.4)
ingot_require(nlohmann_json::nlohmann_json nlohmann-json3-dev nlohmann_json 3.9)
ingot_require(CLI11::CLI11 libcli11-dev CLI11 2)
ingot_require_library(xxhash libxxhash-dev xxhash.h)
ingot_require_library(zip libzip-dev zip.h)
find_path(INGOT_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT INGOT_PROTOZERO_INCLUDE_DIR)
  list(APPEND missing libprotozero-dev)
endif()

if(missing)
  list(JOIN missing " " missing)
  set(alternative "")
  if(NOT PROJECT_IS_TOP_LEVEL)
    set(alternative "\nOr set INGOT_EXECUTABLE to an ingot that is already built.")
  endif()
  message(FATAL_ERROR "Libraries that Ingot needs are missing or too old. On Debian or Ubuntu, run:\n"
                      "  apt-get install ${missing}${alternative}")
endif()
find_package(Threads REQUIRED)
