#include "kernels/cuda/runtime.h"

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime_api.h>

namespace losskit::gpu {
namespace {

int attribute(cudaDeviceAttr which) {
  int value = 0;
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&value, which, c10::cuda::current_device()));
  return value;
}

}  // namespace

void launch_kernel(const void* kernel, int blocks, int threads, std::size_t shared_bytes,
                   const void* argument) {
  constexpr std::size_t kSharedWithoutAsking = std::size_t{48} << 10;
  if (shared_bytes > kSharedWithoutAsking) {
    // Always the limit, or one thread could lower it under another's launch.
    C10_CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        static_cast<int>(shared_memory_limit())));
  }
  void* arguments = const_cast<void*>(argument);  // only read
  C10_CUDA_CHECK(cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), &arguments, shared_bytes,
                                  c10::cuda::getCurrentCUDAStream().stream()));
}

std::size_t shared_memory_limit() { return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }

int count_multiprocessors() { return attribute(cudaDevAttrMultiProcessorCount); }

}  // namespace losskit::gpu
