# runtime/ ships inside every generated folder, so its files are built into Ingot as text.
file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/*.h" "${PROJECT_SOURCE_DIR}/runtime/*.cmake")
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/embedded_runtime.cpp")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/runtime" "-DOUTPUT=${embedded}" -P
          "${CMAKE_CURRENT_SOURCE_DIR}/package/embed_runtime.cmake"
  DEPENDS ${runtime_files} package/embed_runtime.cmake
  COMMENT "Embedding the runtime"
  VERBATIM)

ingot_library(ingot_codegen USES ingot_compiler)
target_sources(ingot_codegen PRIVATE "${embedded}")
target_link_libraries(ingot_codegen PRIVATE ingot_xxhash)
