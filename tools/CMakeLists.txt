ingot_library(ingot_driver FOLDERS driver USES ingot_frontend ingot_codegen)
target_link_libraries(ingot_driver PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ingot ${cli_sources})
add_executable(Ingot::compiler ALIAS ingot)
target_link_libraries(ingot PRIVATE ingot_driver CLI11::CLI11 nlohmann_json::nlohmann_json)
target_precompile_headers(ingot REUSE_FROM ingot_headers)
# Passes allocate and free every node many times. On large graphs, mimalloc halves their time and keeps it linear.
option(INGOT_USE_MIMALLOC "Link mimalloc into the ingot program, if it is installed" ON)
find_library(INGOT_MIMALLOC mimalloc)
if(INGOT_USE_MIMALLOC AND INGOT_MIMALLOC)
  target_link_libraries(ingot PRIVATE "${INGOT_MIMALLOC}")
endif()
# Optimising CLI11 would double the time that this file takes to build, to save microseconds.
set_source_files_properties(cli/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
