# What everything that sees the private headers is built with.
add_library(losskit_internal INTERFACE)
target_include_directories(losskit_internal INTERFACE . "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(losskit_internal INTERFACE losskit::torch)
target_compile_features(losskit_internal INTERFACE cxx_std_20)
target_compile_options(losskit_internal INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Parsing LibTorch's headers, and compiling the templates that every user of a tensor instantiates,
# takes far longer than our own code. So each group of sources is compiled as one file.
add_library(losskit_core OBJECT)
function(losskit_add_group name)
  target_sources(losskit_core PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${name})
endfunction()

losskit_add_group(losses
  formula/catalog.cpp
  formula/message.cpp
  formula/spec.cpp
  kernels/problem.cpp
  kernels/cpu/convert.cpp
  kernels/cpu/crew.cpp
  kernels/cpu/median.cpp
  kernels/cpu/run.cpp
  kernels/cpu/tile.cpp
  kernels/cuda/plan_launch.cpp
  ops/autograd.cpp
  ops/barron_likelihood.cpp
  ops/builtin_losses.cpp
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
  ops/mad_scale.cpp
  ops/on_gpu.cpp
  ops/output_layer.cpp
  ops/tracing.cpp
  ops/tensor/expr.cpp
  ops/tensor/graph.cpp
  ops/tensor/recorded_loss.cpp
  ops/tensor/shortcuts.cpp
  ops/tensor/tensor_form.cpp
  ops/tensor/tensor_row.cpp
  ops/tensor/torch_losses.cpp
  ops/tensor/total.cpp)
losskit_add_group(training
  model/architecture.cpp
  model/checks.cpp
  model/encoding.cpp
  model/inference.cpp
  model/layers.cpp
  model/load.cpp
  model/mlp.cpp
  model/replace_file.cpp
  model/state.cpp
  model/stored_data.cpp
  model/torchscript.cpp
  data/dataset.cpp
  data/scaling.cpp
  data/split.cpp
  data/weights.cpp
  optim/full_batch.cpp
  optim/lbfgs.cpp
  optim/levenberg_marquardt.cpp
  optim/mini_batch.cpp
  engine/autograd_engine.cpp
  engine/engine.cpp
  engine/own_generators.cpp
  engine/task.cpp
  engine/training_loss.cpp
  engine/fused/fused_engine.cpp
  engine/fused/packed_rows.cpp
  engine/fused/tile_pass.cpp
  train/fit.cpp
  train/row_weights.cpp
  train/schedule.cpp
  train/setup.cpp
  train/trainee.cpp
  select/fit_mlp.cpp
  select/plan.cpp
  select/records.cpp
  select/scores.cpp
  select/search.cpp
  select/study.cpp
  select/tails.cpp
  select/resident/batch.cpp
  select/resident/chip_layout.cpp
  select/resident/designs.cpp
  select/resident/engine.cpp
  bindings/callbacks.cpp
  bindings/model_ops.cpp
  bindings/study_op.cpp)
target_link_libraries(losskit_core PUBLIC losskit_internal PRIVATE losskit_fmt)
target_compile_definitions(losskit_core PRIVATE AT_PER_OPERATOR_HEADERS)
set_target_properties(losskit_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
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
  select/resident/device/train_networks.cu)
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
