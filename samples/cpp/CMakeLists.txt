cmake_minimum_required(VERSION 3.22)
project(eager_and_captured LANGUAGES C CXX)

find_package(Ingot REQUIRED)
foreach(program fizzbuzz regression beam_search)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE Ingot::ingot)
endforeach()

# The eager program trains. The same file, as a model, is then frozen with what it has learned.
add_custom_command(OUTPUT trained.safetensors COMMAND regression DEPENDS regression)
ingot_add_model(frozen regression.cpp FREEZE trained.safetensors GRAPH predict DIM batch=1 CPU native)
add_executable(predict predict.c)
target_link_libraries(predict PRIVATE frozen)
