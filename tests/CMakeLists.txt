include(FetchContent)
set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
FetchContent_Declare(googletest
  GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.15.2 GIT_SHALLOW ON
  SYSTEM FIND_PACKAGE_ARGS NAMES GTest)
FetchContent_MakeAvailable(googletest)

include(docs.cmake)

# The CUDA kernels' source as C++, for the emulator.
set(emulated_sources "")
foreach(source IN LISTS losskit_device_sources)
  cmake_path(GET source STEM name)
  list(APPEND emulated_sources "${CMAKE_CURRENT_BINARY_DIR}/emulated_${name}.cpp")
  file(GENERATE OUTPUT "emulated_${name}.cpp" CONTENT "#include \"${source}\"\n")
endforeach()
add_library(losskit_emulated OBJECT ${emulated_sources} emulator/emulator.cpp)
target_include_directories(losskit_emulated PRIVATE .)
target_link_libraries(losskit_emulated PRIVATE losskit_internal)
target_compile_options(losskit_emulated PRIVATE -O1 -Wno-psabi ${LOSSKIT_KERNEL_FLAGS})

# Built from the library's objects, so that the tests reach its private parts too.
add_executable(losskit_tests
  data/scaling_test.cpp
  data/split_test.cpp
  data/weights_test.cpp
  engine/fused_test.cpp
  formula/spec_test.cpp
  kernels/accuracy_test.cpp
  kernels/gpu_test.cpp
  kernels/layouts_test.cpp
  model/damaged_file_test.cpp
  model/encoding_test.cpp
  model/inference_test.cpp
  model/mlp_test.cpp
  model/torchscript_test.cpp
  ops/autograd_test.cpp
  ops/classification_test.cpp
  ops/edge_cases_test.cpp
  ops/errors_test.cpp
  ops/interfaces_test.cpp
  ops/memory_test.cpp
  ops/norm_and_scale_test.cpp
  ops/values_test.cpp
  optim/optimizers_test.cpp
  select/resident_test.cpp
  select/search_test.cpp
  select/statistics_test.cpp
  select/study_test.cpp
  select/tails_test.cpp
  select/threads_test.cpp
  support/every_loss.cpp
  train/any_module_test.cpp
  train/fit_test.cpp
  train/robust_test.cpp
  train/sample_weight_test.cpp
  "${docs_test}"
  ${losskit_objects})
target_include_directories(losskit_tests PRIVATE .)
target_link_libraries(losskit_tests PRIVATE losskit_internal losskit_emulated GTest::gtest_main
                      ${losskit_cuda_libraries})
set(torch_cuda "${losskit_torch_root}/lib/libtorch_cuda.so")
if(EXISTS "${torch_cuda}")
  target_link_options(losskit_tests PRIVATE "LINKER:--push-state,--no-as-needed,${torch_cuda},--pop-state")
endif()
target_compile_definitions(losskit_tests PRIVATE LOSSKIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(losskit_tests PRIVATE -O0)  # several times quicker to compile
target_precompile_headers(losskit_tests PRIVATE <gtest/gtest.h> <torch/torch.h>)

set(on_host --gtest_brief=1 --gtest_filter=-*emulated*:*Emulated*:*cuda:*tensor_ops)
add_test(NAME cpp COMMAND losskit_tests ${on_host})
add_test(NAME cpp_emulated COMMAND losskit_tests --gtest_brief=1 --gtest_filter=*emulated*:*Emulated*)
add_test(NAME cpp_tensor_ops COMMAND losskit_tests --gtest_brief=1 --gtest_filter=*tensor_ops)
add_test(NAME cpp_cuda COMMAND losskit_tests --gtest_brief=1 --gtest_filter=*cuda)
set_tests_properties(cpp_cuda PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests")
foreach(name compiler cuda_architectures cuda_versions)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.cmake")
endforeach()

# Again on each narrower instruction set. Forcing one that the processor lacks would crash.
set(narrower default)
if(EXISTS /proc/cpuinfo)
  file(STRINGS /proc/cpuinfo has_avx512 REGEX "avx512f" LIMIT_COUNT 1)
  if(has_avx512)
    list(APPEND narrower avx2)
  endif()
endif()
foreach(capability IN LISTS narrower)
  add_test(NAME cpp_${capability} COMMAND losskit_tests ${on_host})
  set_tests_properties(cpp_${capability} PROPERTIES ENVIRONMENT ATEN_CPU_CAPABILITY=${capability})
endforeach()

add_subdirectory(benchmarks)
include(examples.cmake)
include(python.cmake)
