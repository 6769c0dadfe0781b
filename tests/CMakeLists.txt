find_package(doctest REQUIRED)

add_library(ingot_test_main OBJECT support/main.cpp)
target_link_libraries(ingot_test_main PUBLIC doctest::doctest ingot_settings)
target_compile_definitions(ingot_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

ingot_precompiled(ingot_test_headers)
target_compile_options(ingot_test_headers PRIVATE -O0)

# ingot_test(FOLDER target... [APART pattern]) makes the program test_<folder> from the .cpp files in tests/FOLDER. The
# cases that match APART run beside the rest, and both start first, since they take longest.
function(ingot_test folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" APART "")
  string(REPLACE "/" "_" name "test_${folder}")
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_executable(${name} ${sources})
  # Optimising test bodies would take longer than running them.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ingot_test_main ${arg_UNPARSED_ARGUMENTS})
  target_precompile_headers(${name} REUSE_FROM ingot_test_headers)
  if(arg_APART)
    add_test(NAME ${name} COMMAND ${name} "--test-case-exclude=${arg_APART}")
    add_test(NAME ${name}_apart COMMAND ${name} "--test-case=${arg_APART}")
    set_tests_properties(${name} ${name}_apart PROPERTIES COST 100)
  else()
    add_test(NAME ${name} COMMAND ${name})
  endif()
endfunction()

ingot_test(compiler/ir ingot_compiler rapidcheck)
ingot_test(compiler/ops ingot_compiler)
ingot_test(compiler/analysis ingot_frontend)
ingot_test(frontend/arrays ingot_frontend)
ingot_test(frontend/text ingot_frontend)
ingot_test(frontend/json ingot_frontend)
ingot_test(frontend/eager Ingot::ingot Eigen3::Eigen Threads::Threads)
set_tests_properties(test_frontend_eager PROPERTIES ENVIRONMENT "INGOT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/eager-cache")

ingot_library(ingot_random_graphs FOLDERS support/random USES ingot_frontend)
ingot_test(compiler/passes ingot_random_graphs Threads::Threads)
ingot_test(compiler/autodiff ingot_random_graphs)
ingot_test(compiler/stream ingot_random_graphs)
ingot_test(tools/driver ingot_driver)
ingot_test(codegen/plan ingot_codegen ingot_frontend)

ingot_test(emulator ingot_emulator_shared ${CMAKE_DL_LIBS})
# The sanitizer traps, so that its library need not be installed.
add_library(emulated_module MODULE emulator/module/host.c emulator/module/kernel.cpp)
set_target_properties(emulated_module PROPERTIES C_STANDARD 99 CXX_STANDARD 17 LINKER_LANGUAGE C)
target_include_directories(emulated_module PRIVATE "${PROJECT_SOURCE_DIR}/tools/emulator/include")
target_compile_options(emulated_module PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${INGOT_WARNINGS_AS_ERRORS}>:-Werror>
                       -fsanitize=undefined -fsanitize-undefined-trap-on-error
                       "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
add_dependencies(test_emulator emulated_module)
set_source_files_properties(emulator/loading.cpp PROPERTIES COMPILE_DEFINITIONS
                            INGOT_TEST_MODULE="$<TARGET_FILE:emulated_module>")

# The runtime picks its vectors and tiles when it is compiled, so it is tested for the baseline and for this CPU.
ingot_test(runtime ingot_codegen Threads::Threads)
get_target_property(runtime_tests test_runtime SOURCES)
add_executable(test_runtime_native ${runtime_tests})
target_link_libraries(test_runtime_native PRIVATE ingot_test_main ingot_codegen Threads::Threads)
set_target_properties(test_runtime PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(test_runtime PRIVATE -O2 -Wno-psabi)
target_compile_options(test_runtime_native PRIVATE -O2 -Wno-psabi -march=native)
file(GLOB tiles CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/runtime/kernels/*_tile.h")
# Those of microcontrollers never meet the others in one file, and only tests of generated code run them.
list(FILTER tiles EXCLUDE REGEX "(dual|helium|plain)_tile")
list(TRANSFORM tiles REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" tiles ${tiles})
file(CONFIGURE OUTPUT tiles/all_tiles.h CONTENT "${tiles}")
foreach(target test_runtime test_runtime_native)
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/tiles")
endforeach()
add_test(NAME test_runtime_native COMMAND test_runtime_native)
ingot_test(codegen/random ingot_random_graphs ingot_driver APART "narrow*")
add_dependencies(test_codegen_random ingot_emulator_shared)
target_compile_definitions(test_codegen_random PRIVATE INGOT_TEST_COMPILER="${CMAKE_CXX_COMPILER}"
                           INGOT_TEST_DRIVER="${CMAKE_CURRENT_SOURCE_DIR}/codegen/random/driver.c")

# The end-to-end tests build these themselves. They are listed here for clang-tidy, which reads compile_commands.json.
file(GLOB cpp_models CONFIGURE_DEPENDS frontend/capture/programs/*.cpp "${PROJECT_SOURCE_DIR}/samples/cpp/*.cpp"
     "${PROJECT_SOURCE_DIR}/samples/amplifier/*.cpp")
add_library(cpp_models OBJECT EXCLUDE_FROM_ALL ${cpp_models})
target_link_libraries(cpp_models PRIVATE Ingot::ingot)

add_subdirectory(fuzz)
