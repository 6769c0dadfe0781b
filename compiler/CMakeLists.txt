ingot_library(ingot_compiler)
target_link_libraries(ingot_compiler PRIVATE Eigen3::Eigen)
# At -O0, fmt's pragmas leave GCC 12 claiming to optimise, and Eigen's intrinsics then do not compile.
set_source_files_properties(primitives/matrix_product.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
