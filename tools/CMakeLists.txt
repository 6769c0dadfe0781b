find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

ingot_library(ingot_driver FOLDERS driver USES ingot_frontend ingot_codegen)
target_link_libraries(ingot_driver PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ingot ${cli_sources})
target_link_libraries(ingot PRIVATE ingot_driver CLI11::CLI11 nlohmann_json::nlohmann_json)
# Optimising CLI11 would double the time that this file takes to build, to save microseconds.
set_source_files_properties(cli/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
