#pragma once

/// Marks what the shared library exports.
#define LOSSKIT_API __attribute__((visibility("default")))

/// Marks a function that CUDA kernels call too.
#ifdef __CUDACC__
#define LOSSKIT_HOST_DEVICE __host__ __device__
#else
#define LOSSKIT_HOST_DEVICE
#endif
