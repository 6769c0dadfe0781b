# The emulator needs only the C++ standard library, so that any program can link it in place of libcudart.
file(GLOB emulator_sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_emulator STATIC ${emulator_sources})
set_target_properties(ingot_emulator PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(ingot_emulator PUBLIC include PRIVATE "${PROJECT_SOURCE_DIR}")
# Sanitizers would lose track of stacks that are switched and dropped, and every user would need their runtime.
target_compile_options(ingot_emulator PRIVATE $<TARGET_PROPERTY:ingot_settings,INTERFACE_COMPILE_OPTIONS>
                                              -fno-sanitize=all)
target_link_libraries(ingot_emulator PUBLIC Threads::Threads)

# A program that links this holds all of the emulator, and exports its symbols to the shared objects that it loads.
add_library(ingot_emulator_exported INTERFACE)
target_link_libraries(ingot_emulator_exported INTERFACE $<LINK_ONLY:ingot_emulator>)
target_link_options(ingot_emulator_exported INTERFACE
                    "LINKER:--whole-archive,$<TARGET_FILE:ingot_emulator>,--no-whole-archive"
                    "LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/exports.list")
