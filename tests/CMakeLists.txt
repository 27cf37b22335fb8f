include(FetchContent)
set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
FetchContent_Declare(googletest
  GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.15.2 GIT_SHALLOW ON
  SYSTEM FIND_PACKAGE_ARGS NAMES GTest)
FetchContent_MakeAvailable(googletest)

include(docs.cmake)

# Built from the library's objects, so that the tests reach its private parts too.
add_executable(losskit_tests
  formula/spec_test.cpp
  kernels/accuracy_test.cpp
  kernels/layouts_test.cpp
  model/encoding_test.cpp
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
  study/search_test.cpp
  study/statistics_test.cpp
  study/study_test.cpp
  support/every_loss.cpp
  train/any_module_test.cpp
  train/fit_test.cpp
  train/fused_test.cpp
  train/optimizers_test.cpp
  train/robust_test.cpp
  train/sample_weight_test.cpp
  train/split_test.cpp
  "${docs_test}"
  ${losskit_objects})
target_include_directories(losskit_tests PRIVATE .)
target_link_libraries(losskit_tests PRIVATE losskit_internal GTest::gtest_main)
target_compile_definitions(losskit_tests PRIVATE LOSSKIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(losskit_tests PRIVATE -O0)  # several times quicker to compile
target_precompile_headers(losskit_tests PRIVATE <gtest/gtest.h> <torch/torch.h>)

add_test(NAME cpp COMMAND losskit_tests --gtest_brief=1)

# Again on each narrower instruction set. Forcing one that the processor lacks would crash.
set(narrower default)
if(EXISTS /proc/cpuinfo)
  file(STRINGS /proc/cpuinfo has_avx512 REGEX "avx512f" LIMIT_COUNT 1)
  if(has_avx512)
    list(APPEND narrower avx2)
  endif()
endif()
foreach(capability IN LISTS narrower)
  add_test(NAME cpp_${capability} COMMAND losskit_tests --gtest_brief=1)
  set_tests_properties(cpp_${capability} PROPERTIES ENVIRONMENT ATEN_CPU_CAPABILITY=${capability})
endforeach()

add_subdirectory(benchmarks)
include(examples.cmake)
include(python.cmake)
