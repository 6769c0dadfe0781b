# Writes OUTPUT, a C++ file that defines FUNCTION with the text of each header and CMake file in FOLDER.
file(GLOB_RECURSE names RELATIVE "${FOLDER}" "${FOLDER}/*.h" "${FOLDER}/*.cmake")
set(source "#include \"codegen/package/embedded.h\"\n\n")
string(APPEND source "const ingot::EmbeddedFiles& ingot::${FUNCTION}() {\n  static const EmbeddedFiles files = {\n")
foreach(name IN LISTS names)
  file(READ "${FOLDER}/${name}" text)
  string(APPEND source "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${source}  };\n  return files;\n}\n")
