cmake_minimum_required(VERSION 3.22)
project(classify_on_gpu LANGUAGES C)

find_package(Ingot REQUIRED)
ingot_add_model(digits ../digits/digits.onnx TARGET cuda CUDA_ARCH 75 80 90)

# The program makes a stream and device memory of its own.
find_package(CUDAToolkit REQUIRED)
add_executable(classify main.c)
target_link_libraries(classify PRIVATE digits CUDA::cudart)
