# eager/ is built into the public library, and capture/ into a program of its own.
ingot_library(ingot_frontend FOLDERS arrays json onnx text USES ingot_compiler)
file(GLOB shared_sources CONFIGURE_DEPENDS *.cpp)
target_sources(ingot_frontend PRIVATE ${shared_sources})
target_link_libraries(ingot_frontend PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(ingot_frontend SYSTEM PRIVATE "${INGOT_PROTOZERO_INCLUDE_DIR}")
if(INGOT_FUZZ)
  # The optimiser is slow on instrumented code, and the readers are half of the build.
  ingot_precompiled(ingot_unoptimised_headers)
  foreach(target ingot_unoptimised_headers ingot_frontend)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
  set_target_properties(ingot_frontend PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM ingot_unoptimised_headers)
endif()
