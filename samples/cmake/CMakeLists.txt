cmake_minimum_required(VERSION 3.22)
project(classify LANGUAGES C)

find_package(Ingot REQUIRED)
ingot_add_model(digits ../digits/digits.onnx)

add_executable(classify ../digits/main.c)
target_link_libraries(classify PRIVATE digits)
