# ingot-capture, the one program that links Clang. LLVM's own CMake package needs a C compiler, which an enclosing
# project may not have enabled, so llvm-config is asked instead.
option(INGOT_CAPTURE "Build ingot-capture, for .cpp models, if Clang 19's libraries are installed" ON)
if(NOT INGOT_CAPTURE)
  return()
endif()
find_program(INGOT_LLVM_CONFIG NAMES llvm-config-19 llvm-config PATHS /usr/lib/llvm-19/bin)
set(llvm "")
if(INGOT_LLVM_CONFIG)
  execute_process(COMMAND "${INGOT_LLVM_CONFIG}" --version --includedir --libdir --bindir OUTPUT_VARIABLE llvm)
endif()
if(llvm MATCHES "^19\\.[^\n]*\n([^\n]*)\n([^\n]*)\n([^\n]*)")
  set(headers "${CMAKE_MATCH_1}")
  set(libraries "${CMAKE_MATCH_2}")
  set(programs "${CMAKE_MATCH_3}")
  find_library(INGOT_CLANG_LIBRARY clang-cpp PATHS "${libraries}" NO_DEFAULT_PATH)
  find_library(INGOT_LLVM_LIBRARY NAMES LLVM LLVM-19 PATHS "${libraries}" NO_DEFAULT_PATH)
endif()
if(NOT INGOT_CLANG_LIBRARY OR NOT INGOT_LLVM_LIBRARY OR NOT EXISTS "${headers}/clang/Tooling/Tooling.h")
  message(NOTICE "Skipping ingot-capture, so .cpp files cannot be models. It needs libclang-19-dev, "
                 "libclang-cpp19-dev and llvm-19-dev.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot_capture ${sources})
set_target_properties(ingot_capture PROPERTIES OUTPUT_NAME ingot-capture INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(ingot_capture SYSTEM PRIVATE "${headers}")
target_link_libraries(ingot_capture PRIVATE ingot_settings "${INGOT_CLANG_LIBRARY}" "${INGOT_LLVM_LIBRARY}")
target_compile_definitions(ingot_capture PRIVATE INGOT_CLANG="${programs}/clang++"
                                                 INGOT_CLANG_RESOURCES="${libraries}/clang/19")
# Nearly all of its time is Clang's parsing, and optimising against Clang's headers is slow.
target_compile_options(ingot_capture PRIVATE -O0)
target_precompile_headers(ingot_capture PRIVATE <clang/AST/ASTContext.h> <clang/AST/ExprCXX.h> <clang/AST/StmtCXX.h>
                          <clang/Basic/SourceManager.h>)
