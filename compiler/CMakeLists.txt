ingot_library(ingot_compiler)
target_link_libraries(ingot_compiler PRIVATE Eigen3::Eigen ingot_xxhash PkgConfig::ingot_glib)
# At -O0, fmt's pragmas leave GCC 12 claiming to optimise, and Eigen's intrinsics then do not compile.
set_source_files_properties(primitives/matrix_product.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(primitives/matrix_product.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
if(INGOT_FUZZ)
  # The readers call no pass, and Eigen is not Ingot's to fuzz. Instrumenting these would only lengthen the build.
  file(GLOB passes passes/*.cpp)
  set_source_files_properties(${passes} PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all" SKIP_PRECOMPILE_HEADERS ON
                              SKIP_UNITY_BUILD_INCLUSION ON)
  set_source_files_properties(primitives/matrix_product.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=undefined,fuzzer-no-link)
endif()
