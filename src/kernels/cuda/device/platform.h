// All that kernels use of CUDA. The tests put an emulator in its place, which runs the same kernels
// on the host.
#pragma once

#ifndef __CUDACC__
#include "emulator/platform.h"
#else

#include <c10/core/DeviceType.h>
#include <c10/macros/Macros.h>

#include <cstddef>
#include <cstring>

#include "kernels/cuda/runtime.h"

/// The namespace of the code that is built for each platform.
#define LOSSKIT_PLATFORM on_cuda
#define LOSSKIT_DEVICE __device__ __forceinline__
/// For code that is long, and called from many places.
#define LOSSKIT_DEVICE_CALL inline __device__ __noinline__
#define LOSSKIT_UNROLL _Pragma("unroll")
#define LOSSKIT_KEEP_LOOP _Pragma("unroll 1")

namespace losskit::gpu::on_cuda {

inline constexpr c10::DeviceType kDeviceType = c10::kCUDA;

LOSSKIT_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
LOSSKIT_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }
LOSSKIT_DEVICE int block_count() { return static_cast<int>(gridDim.x); }
LOSSKIT_DEVICE void block_barrier() { __syncthreads(); }

/// The x of the thread whose index differs in the bits of `mask`. The whole warp must call it.
template <class T>
LOSSKIT_DEVICE T exchange_in_warp(T x, int mask) {
  constexpr int kWords = sizeof(T) / sizeof(int);
  int words[kWords];
  memcpy(words, &x, sizeof(T));
  LOSSKIT_UNROLL
  for (int& word : words) {
    word = __shfl_xor_sync(~0U, word, mask);
  }
  memcpy(&x, words, sizeof(T));
  return x;
}

template <class T>
LOSSKIT_DEVICE T* shared_memory(int byte_offset = 0) {
  extern __shared__ __align__(16) char bytes[];
  return reinterpret_cast<T*>(bytes + byte_offset);
}

/// The address must be aligned for a Vector.
template <class Vector, class T>
LOSSKIT_DEVICE Vector* as_vector(T* address) {
  return reinterpret_cast<Vector*>(address);
}

/// A device-side assert, also in a release build.
LOSSKIT_DEVICE void require(bool holds, const char* message) {
  if (!holds) {
    __assert_fail(message, __FILE__, __LINE__, "losskit");
  }
}

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kBlockSize, Kernel::kBlocksAtOnce)
    run(const __grid_constant__ typename Kernel::Argument argument) {
  Kernel::run(argument);
}

/// A Kernel has a static `run` that takes its `Argument`, a `kBlockSize`, and `kBlocksAtOnce`: how
/// many blocks must fit a multiprocessor, which limits their registers.
template <class Kernel>
void launch(int blocks, std::size_t shared_bytes, const typename Kernel::Argument& argument) {
  launch_kernel(reinterpret_cast<const void*>(run<Kernel>), blocks, Kernel::kBlockSize,
                shared_bytes, &argument);
}

}  // namespace losskit::gpu::on_cuda

#endif
