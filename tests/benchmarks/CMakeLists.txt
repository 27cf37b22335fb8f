add_library(fit_op MODULE fit_op.cpp)
target_link_libraries(fit_op PRIVATE losskit::losskit)

find_package(Threads REQUIRED)
add_executable(fma_peak fma_peak.cpp)
target_link_libraries(fma_peak PRIVATE losskit_internal Threads::Threads)
target_compile_definitions(fma_peak PRIVATE LOSSKIT_ISA=native)
target_compile_options(fma_peak PRIVATE -O2 -march=native -ffp-contract=fast)
