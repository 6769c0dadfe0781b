ingot_library(ingot_driver FOLDERS driver USES ingot_frontend ingot_codegen)
target_link_libraries(ingot_driver PRIVATE Threads::Threads PkgConfig::ingot_glib ${CMAKE_DL_LIBS})

ingot_library(ingot_reports FOLDERS reports USES ingot_codegen)
target_link_libraries(ingot_reports PRIVATE nlohmann_json::nlohmann_json)

if(ingot_for_linux)
  add_subdirectory(emulator)
  add_subdirectory(library)
endif()
if(INGOT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

ingot_sources(cli_sources cli/*.cpp)
add_executable(ingot_cli ${cli_sources})
add_executable(Ingot::compiler ALIAS ingot_cli)
set_target_properties(ingot_cli PROPERTIES OUTPUT_NAME ingot)
target_link_libraries(ingot_cli PRIVATE ingot_driver ingot_reports CLI11::CLI11 nlohmann_json::nlohmann_json)
target_precompile_headers(ingot_cli REUSE_FROM ingot_headers)
ingot_by_folder(ingot_cli)
# Passes allocate and free every node many times. On large graphs, mimalloc halves their time and keeps it linear.
option(INGOT_USE_MIMALLOC "Link mimalloc into the ingot program, if it is installed" ON)
find_library(INGOT_MIMALLOC mimalloc)
if(INGOT_USE_MIMALLOC AND INGOT_MIMALLOC AND ingot_for_linux)
  target_link_libraries(ingot_cli PRIVATE "${INGOT_MIMALLOC}")
endif()
# The program with its emulator.
add_custom_target(ingot)
add_dependencies(ingot ingot_cli)
if(TARGET ingot_emulator_shared)
  add_dependencies(ingot ingot_emulator_shared)
endif()
# All that a user runs or links, without the tests.
add_custom_target(ingot_tools)
add_dependencies(ingot_tools ingot)
foreach(part ingot_library ingot_write_functions ingot_capture)
  if(TARGET ${part})
    add_dependencies(ingot_tools ${part})
    # An enclosing project builds these only if it uses C++ as a model or links the library.
    if(NOT PROJECT_IS_TOP_LEVEL AND NOT INGOT_INSTALL)
      set_target_properties(${part} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endif()
endforeach()
# Optimising CLI11 would double the time that this file takes to build, to save microseconds.
set_source_files_properties(cli/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
