// The calls of CUDA's runtime. They are apart from the kernels, which compile slowly.
#pragma once

#include <cstddef>

namespace losskit::gpu {

/// On the current stream. Throws c10::Error if the launch fails.
void launch_kernel(const void* kernel, int blocks, int threads, std::size_t shared_bytes,
                   const void* argument);

/// The most that a block may have on the current device.
std::size_t shared_memory_limit();
int count_multiprocessors();

}  // namespace losskit::gpu
