ingot_library(ingot_compiler)
target_link_libraries(ingot_compiler PRIVATE Eigen3::Eigen)
