# What everything that sees the private headers is built with.
add_library(losskit_internal INTERFACE)
target_include_directories(losskit_internal INTERFACE . "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(losskit_internal INTERFACE losskit::torch)
target_compile_features(losskit_internal INTERFACE cxx_std_20)
target_compile_options(losskit_internal INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(losskit_core OBJECT
  bindings/model_ops.cpp
  bindings/callbacks.cpp
  bindings/study_op.cpp
  model/torchscript.cpp
  model/architecture.cpp
  model/checks.cpp
  model/encoding.cpp
  model/mlp.cpp
  model/replace_file.cpp
  model/scaling.cpp
  train/autograd_learner.cpp
  train/data.cpp
  train/epochs.cpp
  train/fit.cpp
  train/fused/network.cpp
  train/fused/packed_rows.cpp
  train/fused/tile_pass.cpp
  train/fused_learner.cpp
  train/learner.cpp
  train/loop.cpp
  train/optimizers/full_batch.cpp
  train/optimizers/lbfgs.cpp
  train/optimizers/levenberg_marquardt.cpp
  train/row_weights.cpp
  train/sample_weights.cpp
  train/split.cpp
  train/stages.cpp
  train/task.cpp
  train/training_loss.cpp
  study/autograd_runner.cpp
  study/draw.cpp
  study/folds.cpp
  study/held_out_scores.cpp
  study/plan.cpp
  study/resident/batch.cpp
  study/resident/chip_layout.cpp
  study/resident/designs.cpp
  study/resident/engine.cpp
  study/search.cpp
  study/runner.cpp
  study/statistics.cpp
  study/study.cpp
  study/fit_mlp.cpp
  study/work_queue.cpp
  ops/builtin_losses.cpp
  ops/autograd.cpp
  ops/barron_likelihood.cpp
  ops/mad_scale.cpp
  ops/tensor/expr.cpp
  ops/tensor/graph.cpp
  ops/tensor/recorded_loss.cpp
  ops/tensor/shortcuts.cpp
  ops/tensor/tensor_form.cpp
  ops/tensor/tensor_row.cpp
  ops/tensor/torch_losses.cpp
  ops/tensor/total.cpp
  ops/tracing.cpp
  ops/call.cpp
  ops/check_labels.cpp
  ops/classification.cpp
  ops/curves.cpp
  ops/describe_call.cpp
  ops/evaluate_op.cpp
  ops/fused.cpp
  ops/large_results.cpp
  ops/loss_ops.cpp
  ops/losses.cpp
  ops/on_gpu.cpp
  ops/output_layer.cpp
  kernels/cpu/convert.cpp
  kernels/cpu/median.cpp
  kernels/cpu/run.cpp
  kernels/cuda/plan_launch.cpp
  kernels/problem.cpp
  kernels/cpu/tile.cpp
  formula/catalog.cpp
  formula/spec.cpp)
target_link_libraries(losskit_core PUBLIC losskit_internal)
target_compile_definitions(losskit_core PRIVATE AT_PER_OPERATOR_HEADERS)
target_precompile_headers(losskit_core PRIVATE <ATen/core/Tensor.h> <torch/library.h>)
set(losskit_objects $<TARGET_OBJECTS:losskit_core>)

set(losskit_simd_sources kernels/cpu/simd/builtin_losses.cpp kernels/cpu/simd/kernels.cpp)
losskit_add_simd_objects(losskit_simd losskit_simd_objects losskit_internal ${losskit_simd_sources})
# With every check of the sanitizers, the kernels take many minutes to compile, or to run.
set_source_files_properties(${losskit_simd_sources} PROPERTIES
                            COMPILE_OPTIONS "${LOSSKIT_KERNEL_FLAGS}")
list(APPEND losskit_objects ${losskit_simd_objects})

set(losskit_device_sources
  kernels/cuda/device/losses_in_double.cu
  kernels/cuda/device/losses_in_float.cu
  kernels/cuda/device/common.cu
  study/resident/device/train_networks.cu)
list(TRANSFORM losskit_device_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
if(losskit_with_cuda)
  losskit_add_cuda_objects(losskit_cuda ${losskit_device_sources})
  target_sources(losskit_cuda PRIVATE kernels/cuda/runtime.cpp)
  list(APPEND losskit_objects $<TARGET_OBJECTS:losskit_cuda>)
endif()
set(losskit_objects ${losskit_objects} PARENT_SCOPE)
set(losskit_device_sources ${losskit_device_sources} PARENT_SCOPE)

add_library(losskit SHARED ${losskit_objects})
add_library(losskit::losskit ALIAS losskit)
target_include_directories(losskit INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(losskit PUBLIC losskit::torch PRIVATE ${losskit_cuda_libraries})
target_compile_features(losskit PUBLIC cxx_std_20)
set_target_properties(losskit PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" INSTALL_RPATH_USE_LINK_PATH ON
  LINKER_LANGUAGE CXX LOSSKIT_TEMPLATES "${CMAKE_CURRENT_SOURCE_DIR}")
losskit_keep_linked(losskit losskit::losskit)
