# cpp/eager is built into the public library, and cpp/capture into a program of its own. Any other folder is a part of this.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
list(FILTER folders EXCLUDE REGEX "^cpp$|[.]")
ingot_library(ingot_frontend FOLDERS ${folders} USES ingot_compiler)
target_sources(ingot_frontend PRIVATE formats.cpp)
target_link_libraries(ingot_frontend PRIVATE nlohmann_json::nlohmann_json ingot_zip ingot_isal ingot_csv
                      PkgConfig::ingot_glib)
target_include_directories(ingot_frontend SYSTEM PRIVATE "${INGOT_protozero_INCLUDE_DIR}" "${INGOT_rapidjson_INCLUDE_DIR}"
                           "${INGOT_flatbuffers_INCLUDE_DIR}")
# FlatBuffers then needs only its headers. No number is ever read from its strings.
target_compile_definitions(ingot_frontend PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
if(ingot_for_linux AND NOT INGOT_FUZZ)
  add_subdirectory(cpp/capture)
elseif(INGOT_FUZZ)
  # The optimiser is slow on instrumented code, and the readers are half of the build.
  ingot_precompiled(ingot_unoptimised_headers)
  foreach(target ingot_unoptimised_headers ingot_frontend)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
  set_target_properties(ingot_frontend PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM ingot_unoptimised_headers)
endif()
