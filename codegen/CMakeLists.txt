ingot_library(ingot_codegen USES ingot_compiler)
target_link_libraries(ingot_codegen PRIVATE ingot_xxhash)

# ingot_embed(FUNCTION FOLDER) defines a function of package/embedded.h.
function(ingot_embed function folder)
  set(folder "${PROJECT_SOURCE_DIR}/${folder}")
  set(script "${PROJECT_SOURCE_DIR}/tools/cmake/embed.cmake")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*")
  add_custom_command(OUTPUT "${output}" DEPENDS ${files} "${script}" VERBATIM COMMAND "${CMAKE_COMMAND}"
                     -DFUNCTION=${function} "-DFOLDER=${folder}" "-DOUTPUT=${output}" -P "${script}")
  target_sources(ingot_codegen PRIVATE "${output}")
endfunction()
ingot_embed(runtime_files runtime)
ingot_embed(emulator_headers tools/emulator/include)
