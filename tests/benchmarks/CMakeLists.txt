add_library(benchmark_ops MODULE fit_op.cpp loss_op.cpp)
target_link_libraries(benchmark_ops PRIVATE losskit::losskit)

find_package(Threads REQUIRED)
add_executable(fma_peak fma_peak.cpp)
target_link_libraries(fma_peak PRIVATE losskit_internal Threads::Threads)
target_compile_definitions(fma_peak PRIVATE LOSSKIT_ISA=native)
target_compile_options(fma_peak PRIVATE -O2 -march=native -ffp-contract=fast)
