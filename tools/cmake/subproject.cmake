# Inside another project, Ingot is a build tool. It inherits that project's settings, and here undoes those that would
# break it or slow it. Nothing set here reaches beyond Ingot's own folder.

# This comes first, so any level that the project gives wins.
string(PREPEND CMAKE_CXX_FLAGS "-O1 ")
add_compile_options(-g0 -w -fexceptions -frtti -fno-fast-math -fno-sanitize=all)
# Linking with -ffast-math or -Ofast would flush denormals as constants are folded.
add_link_options(-O1 -fno-fast-math -fno-sanitize=all)

set(CMAKE_UNITY_BUILD OFF) # Ingot groups its own files.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_AUTOMOC OFF)
set(CMAKE_AUTOUIC OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
foreach(checker CLANG_TIDY CPPCHECK CPPLINT INCLUDE_WHAT_YOU_USE)
  set(CMAKE_CXX_${checker} "")
endforeach()
# The project's include_directories() could hide Ingot's headers, whose paths have no prefix.
set_property(DIRECTORY PROPERTY INCLUDE_DIRECTORIES)
