# Makes a CMake library of the sources that Ingot generated, with the project's own toolchain.
# Both ingot_add_model() and a generated folder's N.cmake come here.
cmake_policy(VERSION 3.22)

# Adds the kernels and the CUDA runtime to a library. nvcc runs as a command, since enabling CUDA as a language would
# link the C++ library into the program, and put the project's CUDA flags on the kernels.
function(_ingot_add_kernels target name folder architectures)
  find_package(CUDAToolkit QUIET)
  if(NOT CUDAToolkit_FOUND OR NOT EXISTS "${CUDAToolkit_NVCC_EXECUTABLE}")
    message(FATAL_ERROR "The model '${target}' needs the CUDA Toolkit. Put nvcc on PATH, or set CUDAToolkit_ROOT.")
  endif()
  execute_process(COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+" known "${known}")

  set(flags -std=c++17 -O2 --fmad=false --threads=0 -w
            -Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-rtti,-fno-threadsafe-statics)
  list(REMOVE_DUPLICATES architectures)
  list(SORT architectures COMPARE NATURAL)
  foreach(architecture IN LISTS architectures)
    if(known AND NOT architecture IN_LIST known)
      list(JOIN known ", " known)
      message(FATAL_ERROR "The model '${target}' is for sm_${architecture}, and this nvcc knows only ${known}.")
    endif()
    list(APPEND flags "-gencode=arch=compute_${architecture},code=sm_${architecture}")
  endforeach()
  # The driver compiles this PTX for any later GPU.
  list(GET architectures -1 newest)
  list(APPEND flags "-gencode=arch=compute_${newest},code=compute_${newest}")
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND flags "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
  elseif(CMAKE_CROSSCOMPILING AND CMAKE_CXX_COMPILER_LOADED)
    list(APPEND flags "-ccbin=${CMAKE_CXX_COMPILER}")
  elseif(CMAKE_CROSSCOMPILING)
    list(APPEND flags "-ccbin=${CMAKE_C_COMPILER}")
  endif()

  set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}.kernels.o")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" ${flags} -c "${folder}/${name}.kernels.cu" -o "${object}"
    DEPENDS "${folder}/${name}.kernels.cu"
    COMMENT "Building the kernels of ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE "${object}")
  target_link_libraries(${target} PRIVATE CUDA::cudart)
endfunction()

# The project's own clang-cl, or else that of its Visual Studio, or any other.
function(_ingot_find_clang_cl result target language)
  set(own "${CMAKE_${language}_COMPILER}")
  if(CMAKE_${language}_COMPILER_ID STREQUAL "Clang")
    set(${result} "${own}" PARENT_SCOPE)
    return()
  endif()
  string(REGEX REPLACE "/VC/Tools/MSVC/.*" "" studio "${own}")
  set(folder VC/Tools/Llvm/x64/bin)
  if(CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL "ARM64")
    set(folder VC/Tools/Llvm/ARM64/bin)
  endif()
  find_program(INGOT_CLANG_CL clang-cl HINTS "${CMAKE_GENERATOR_INSTANCE}/${folder}" "${studio}/${folder}"
               PATHS "$ENV{ProgramFiles}/LLVM/bin" NO_CMAKE_FIND_ROOT_PATH DOC "The clang-cl that builds Ingot's models")
  if(NOT INGOT_CLANG_CL)
    message(FATAL_ERROR "The model '${target}' needs clang-cl. In the Visual Studio Installer, add 'C++ Clang tools for "
                        "Windows', or set INGOT_CLANG_CL.")
  endif()
  set(${result} "${INGOT_CLANG_CL}" PARENT_SCOPE)
endfunction()

# Builds the sources as commands, since a target has one compiler and cl cannot take them. None of the project's flags
# reaches them, and the objects of a static library link with any C runtime. The rest of the arguments are flags.
function(_ingot_add_clang_cl_objects target language weights sources)
  _ingot_find_clang_cl(compiler ${target} ${language})
  set(flags --target=x86_64-pc-windows-msvc)
  if(CMAKE_${language}_COMPILER_ARCHITECTURE_ID STREQUAL "ARM64")
    set(flags --target=aarch64-pc-windows-msvc)
  endif()
  list(APPEND flags /nologo /std:c++17 /O2 /EHs-c- /GR- /Zc:twoPhase /w)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    list(APPEND flags /DINGOT_SHARED)
  else()
    list(APPEND flags /Zl)
  endif()
  foreach(source IN LISTS sources)
    cmake_path(GET source FILENAME file)
    cmake_path(GET source PARENT_PATH folder)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}.${file}.obj")
    add_custom_command(
      OUTPUT "${object}"
      COMMAND "${compiler}" ${flags} ${ARGN} /c "/Fo${object}" "${file}"
      WORKING_DIRECTORY "${folder}"
      DEPENDS ${sources} "${weights}"
      COMMENT "Building ${file} with clang-cl"
      VERBATIM)
    target_sources(${target} PRIVATE "${object}")
  endforeach()
  set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
endfunction()

# _ingot_add_library(TARGET N FOLDER CPU IS_SHARED SOURCES file... [FLAGS flag...] [CUDA_ARCH number...])
function(_ingot_add_library target name folder cpu is_shared)
  cmake_parse_arguments(PARSE_ARGV 5 arg "" "" "SOURCES;FLAGS;CUDA_ARCH")
  list(TRANSFORM arg_SOURCES PREPEND "${folder}/")
  set(weights "${folder}/${name}.weights")

  set(flags -std=c++17 -O2 -fno-exceptions -fno-rtti -Wno-psabi)
  # The project's warnings are meant for its own code.
  list(APPEND flags -w)

  if(CMAKE_CXX_COMPILER_LOADED)
    set(language CXX)
  elseif(CMAKE_C_COMPILER_LOADED)
    # Enabling C++ would guess at a second compiler, miss the C flags and link the C++ library into the program.
    set(language C)
    # GCC objects to each warning option that is for C alone as it reads it, and only -Wp gets a -w ahead of them.
    list(APPEND flags -x c++ -Wp,-w)
  else()
    message(FATAL_ERROR "The model '${target}' needs a compiler: enable C or CXX in project().")
  endif()
  if(WIN32 AND arg_CUDA_ARCH)
    message(FATAL_ERROR "The model '${target}' is for CUDA, which Ingot supports only on Linux.")
  elseif(MSVC)
    set(flags "")
  elseif(CMAKE_${language}_SIMULATE_ID STREQUAL "MSVC")
    list(APPEND flags -fno-delayed-template-parsing)
  endif()

  if(cpu STREQUAL "native" AND CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "The model '${target}' is for the CPU 'native', but this is a cross build. Use 'portable'.")
  elseif(cpu STREQUAL "native" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)")
    list(APPEND flags -mcpu=native)
  elseif(cpu MATCHES "^(cortex-m|rv32)")
    # The toolchain file names the core.
    list(APPEND flags -ffunction-sections -fdata-sections)
  elseif(NOT cpu STREQUAL "portable")
    list(APPEND flags "-march=${cpu}")
  endif()
  # Without those that follow the model's own, results would be wrong or the weights lost.
  set(overriding -fno-fast-math -ffp-contract=off -fno-math-errno -fno-lto -fno-delete-null-pointer-checks)
  if(MSVC)
    list(TRANSFORM flags PREPEND /clang:)
    list(TRANSFORM overriding PREPEND /clang:)
  endif()
  list(APPEND flags ${arg_FLAGS} ${overriding})
  if(CMAKE_${language}_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags -fno-single-precision-constant)
  endif()

  set(type STATIC)
  if(is_shared)
    set(type SHARED)
  endif()
  add_library(${target} ${type} ${arg_SOURCES} "${folder}/${name}.h")
  # The assembler finds the weights through this too.
  target_include_directories(${target} BEFORE PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # Only a source's own options come after everything that the project sets, and so win.
  set_source_files_properties(${arg_SOURCES} PROPERTIES LANGUAGE ${language} COMPILE_OPTIONS "${flags}")
  set_source_files_properties("${folder}/${name}.api.cpp" PROPERTIES OBJECT_DEPENDS "${weights}")
  set_target_properties(${target} PROPERTIES
    INGOT_HEADER "${folder}/${name}.h"
    INGOT_WEIGHTS "${weights}"
    UNITY_BUILD OFF
    INTERPROCEDURAL_OPTIMIZATION OFF
    AUTOMOC OFF
    AUTOUIC OFF
    CXX_SCAN_FOR_MODULES OFF)
  foreach(checker CLANG_TIDY CPPCHECK CPPLINT INCLUDE_WHAT_YOU_USE)
    set_property(TARGET ${target} PROPERTY ${language}_${checker})
  endforeach()

  if(arg_CUDA_ARCH)
    _ingot_add_kernels(${target} "${name}" "${folder}" "${arg_CUDA_ARCH}")
  endif()
  if(MSVC)
    _ingot_add_clang_cl_objects(${target} ${language} "${weights}" "${arg_SOURCES}" ${flags})
    return()
  endif()
  if(NOT WIN32)
    target_link_libraries(${target} PRIVATE -lm) # As a flag, since a model may be called m.
  endif()
  if(NOT CMAKE_SYSTEM_NAME MATCHES "^(Generic|WASI|Emscripten|Windows)")
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_link_libraries(${target} PRIVATE -pthread)
  endif()
  if(is_shared)
    set_target_properties(${target} PROPERTIES DEFINE_SYMBOL INGOT_SHARED ${language}_VISIBILITY_PRESET hidden)
    # Linked with -ffast-math or -Ofast, the library would flush denormals for any process that loads it.
    target_link_options(${target} PRIVATE -O2 -fno-fast-math $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)
  endif()
endfunction()
