// Stands in for kernels/cuda/device/platform.h, so that the GPU's kernels run on the host.
#pragma once

#include <c10/core/DeviceType.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

#define LOSSKIT_PLATFORM emulated
#define LOSSKIT_DEVICE inline
#define LOSSKIT_DEVICE_CALL [[gnu::noinline]] inline
#define LOSSKIT_UNROLL
#define LOSSKIT_KEEP_LOOP

namespace losskit::gpu::emulated {

inline constexpr c10::DeviceType kDeviceType = c10::kCPU;

struct RunningThread {
  int index = 0;
  int block = 0;
  int blocks = 0;
  char* shared = nullptr;
};
inline RunningThread running;

inline int thread_index() { return running.index; }
inline int block_index() { return running.block; }
inline int block_count() { return running.blocks; }
void block_barrier();

void exchange_bytes(void* x, std::size_t size, int mask);

template <class T>
T exchange_in_warp(T x, int mask) {
  exchange_bytes(&x, sizeof(T), mask);
  return x;
}

/// Makes the launch throw, once it has ended.
void record_failure(const char* message);

inline void require(bool holds, const char* message) {
  if (!holds) {
    record_failure(message);
  }
}

template <class Vector, class T>
Vector* as_vector(T* address) {
  require(reinterpret_cast<std::uintptr_t>(address) % alignof(Vector) == 0, "misaligned address");
  return reinterpret_cast<Vector*>(address);
}

template <class T>
T* shared_memory(int byte_offset = 0) {
  return as_vector<T>(running.shared + byte_offset);
}

/// Those of an H100.
inline std::size_t shared_memory_limit() { return std::size_t{227} << 10; }
inline int count_multiprocessors() { return 132; }

/// Throws c10::Error if a thread has failed a `require`, or threads disagree about a barrier.
void run_grid(int blocks, int threads, std::size_t shared_bytes, const std::function<void()>& body);

template <class Kernel>
void launch(int blocks, std::size_t shared_bytes, const typename Kernel::Argument& argument) {
  run_grid(blocks, Kernel::kBlockSize, shared_bytes, [&] { Kernel::run(argument); });
}

}  // namespace losskit::gpu::emulated
