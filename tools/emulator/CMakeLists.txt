# The emulator needs only the C++ standard library, so that any program can link it in place of libcudart.
file(GLOB emulator_sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_emulator STATIC ${emulator_sources})
set_target_properties(ingot_emulator PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(ingot_emulator PUBLIC include PRIVATE "${PROJECT_SOURCE_DIR}")
# Sanitizers would lose track of stacks that are switched and dropped, and every user would need their runtime.
target_compile_options(ingot_emulator PRIVATE $<TARGET_PROPERTY:ingot_settings,INTERFACE_COMPILE_OPTIONS>
                                              -fno-sanitize=all)
target_link_libraries(ingot_emulator PUBLIC Threads::Threads)

# The same for the driver, which loads it before a library that is built for it.
add_library(ingot_emulator_shared SHARED $<TARGET_OBJECTS:ingot_emulator>)
target_include_directories(ingot_emulator_shared INTERFACE include)
target_link_libraries(ingot_emulator_shared PUBLIC Threads::Threads)
set_target_properties(ingot_emulator_shared PROPERTIES OUTPUT_NAME ingot-emulator LINKER_LANGUAGE CXX
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
