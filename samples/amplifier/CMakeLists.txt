cmake_minimum_required(VERSION 3.22)
project(amplifier LANGUAGES C CXX)

find_package(Ingot REQUIRED)
add_executable(capture amplifier.cpp)
target_link_libraries(capture PRIVATE Ingot::ingot)

# The same file, as a model that takes blocks. No graph changes its parameters, so they can be swapped.
ingot_add_model(amp amplifier.cpp STREAM time CPU native)
add_executable(play play.c)
target_link_libraries(play PRIVATE amp sndfile)
