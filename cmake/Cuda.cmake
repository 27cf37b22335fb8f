# Settles whether the CUDA kernels are built, and for which GPUs.
#
# Sets losskit_with_cuda and losskit_cuda_libraries.
include(${CMAKE_CURRENT_LIST_DIR}/CudaArchitectures.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CudaVersions.cmake)

# The default becomes AUTO once the kernels have passed tests/run_on_gpu.
set(losskit_cuda_default OFF)
if(DEFINED ENV{LOSSKIT_CUDA})
  set(losskit_cuda_default "$ENV{LOSSKIT_CUDA}")
endif()
set(LOSSKIT_CUDA "${losskit_cuda_default}" CACHE STRING
    "Build the CUDA kernels: ON, OFF, or AUTO for where they can run")
string(TOUPPER "${LOSSKIT_CUDA}" losskit_cuda_choice)

set(losskit_with_cuda OFF)
set(losskit_cuda_libraries "")
if(NOT losskit_cuda_choice)
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                OUTPUT_VARIABLE losskit_gpus RESULT_VARIABLE losskit_no_gpu ERROR_QUIET)
if(NOT losskit_no_gpu EQUAL 0)
  set(losskit_gpus "")
endif()

set(losskit_c10_cuda "${losskit_torch_root}/lib/libc10_cuda.so")
set(losskit_lack "")
if(NOT EXISTS "${losskit_c10_cuda}")
  set(losskit_lack "the torch in ${losskit_torch_root} is not a CUDA build")
elseif(NOT CMAKE_CUDA_COMPILER)
  set(losskit_lack "nvcc was not found; put it on the PATH, or set CUDACXX")
  unset(CMAKE_CUDA_COMPILER CACHE)  # look again next time
elseif(losskit_cuda_choice STREQUAL "AUTO" AND NOT losskit_gpus)
  set(losskit_lack "no GPU is visible")
else()
  losskit_compare_cuda_versions(losskit_lack "${CMAKE_CUDA_COMPILER}" "${losskit_c10_cuda}")
  if(losskit_lack)
    unset(CMAKE_CUDA_COMPILER CACHE)
  endif()
endif()
if(losskit_lack AND losskit_cuda_choice STREQUAL "AUTO")
  message(STATUS "losskit: no CUDA kernels, since ${losskit_lack}")
  return()
elseif(losskit_lack)
  message(FATAL_ERROR "LOSSKIT_CUDA is ${LOSSKIT_CUDA}, but ${losskit_lack}.")
endif()

# The last that is not empty.
foreach(wanted "8.0+PTX" "${losskit_gpus}" "$ENV{TORCH_CUDA_ARCH_LIST}" "${TORCH_CUDA_ARCH_LIST}")
  if(wanted)
    set(losskit_arch_list "${wanted}")
  endif()
endforeach()
losskit_cuda_architectures(CMAKE_CUDA_ARCHITECTURES "${losskit_arch_list}")
message(STATUS "losskit: CUDA kernels for ${CMAKE_CUDA_ARCHITECTURES}")

enable_language(CUDA)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # which CMake knows from 3.25.2
find_package(CUDAToolkit REQUIRED)
set(losskit_with_cuda ON)
# The static runtime spares programs a search for the shared one.
set(losskit_cuda_libraries "${losskit_c10_cuda}" CUDA::cudart_static)

function(losskit_add_cuda_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE losskit_internal)
  target_include_directories(${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(${name} PRIVATE
    # Formulas use std::array and std::tuple. A call of host code must not compile.
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr --Werror=cross-execution-space-call>)
  set_target_properties(${name} PROPERTIES
    CUDA_STANDARD 20 CUDA_EXTENSIONS OFF CUDA_VISIBILITY_PRESET hidden)
endfunction()
