add_executable(demo demo.cpp)
target_link_libraries(demo PRIVATE losskit::losskit losskit_fmt)

add_custom_target(run_demo
  COMMAND demo "${CMAKE_CURRENT_SOURCE_DIR}/data/new_thyroid.csv" "${PROJECT_BINARY_DIR}/thyroid.pt"
  USES_TERMINAL)

add_executable(reproduce reproduce/main.cpp)
target_link_libraries(reproduce PRIVATE losskit::losskit losskit_fmt)

# Only LibTorch: in a project of your own, find_package(Torch) and link `torch`.
add_executable(serve serve.cpp)
target_link_libraries(serve PRIVATE losskit::torch)
target_compile_features(serve PRIVATE cxx_std_20)
