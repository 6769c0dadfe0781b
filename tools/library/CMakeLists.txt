# Ingot::ingot: the eager front end and the driver as one shared library, which shows only <ingot/ingot.h>.
set(generated "${PROJECT_BINARY_DIR}/include")
add_executable(ingot_write_functions write_functions.cpp)
target_link_libraries(ingot_write_functions PRIVATE ingot_compiler)
set_target_properties(ingot_write_functions PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
# The header changes only if an operator does, so that a change elsewhere rebuilds none of its users.
add_custom_command(
  OUTPUT functions.h
  BYPRODUCTS "${generated}/ingot/functions.h"
  COMMAND ingot_write_functions functions.h
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different functions.h "${generated}/ingot/functions.h"
  DEPENDS ingot_write_functions
  VERBATIM)
add_custom_target(ingot_functions DEPENDS functions.h)
# A .cpp model is built against the headers beside the program, in a build folder as in an installed one.
file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/frontend/cpp/eager/include/ingot/*.h")
file(MAKE_DIRECTORY "${generated}/ingot")
foreach(header IN LISTS headers)
  cmake_path(GET header FILENAME name)
  file(CREATE_LINK "${header}" "${generated}/ingot/${name}" SYMBOLIC)
endforeach()

file(GLOB eager CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/frontend/cpp/eager/*.cpp")
add_library(ingot_library SHARED ${eager} checkpoints.cpp function.cpp models.cpp)
add_library(Ingot::ingot ALIAS ingot_library)
add_dependencies(ingot_library ingot_functions)
target_link_libraries(ingot_library PRIVATE ingot_driver)
target_compile_definitions(ingot_library PRIVATE INGOT_BUILDING_LIBRARY)
target_compile_features(ingot_library PUBLIC cxx_std_20)
target_include_directories(ingot_library PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/frontend/cpp/eager/include>"
                                                "$<BUILD_INTERFACE:${generated}>")
target_precompile_headers(ingot_library PRIVATE "${PROJECT_SOURCE_DIR}/frontend/cpp/eager/data.h")
set_target_properties(ingot_library PROPERTIES OUTPUT_NAME ingot SOVERSION 1
                                               LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
