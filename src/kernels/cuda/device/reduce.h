// Combines the values of threads, always in the same order.
#pragma once

#include "kernels/cuda/device/platform.h"
#include "kernels/cuda/launches.h"
#include "losskit/formula/lane.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {

using formula::Lane;

/// Over each `group` of neighbouring threads, a power of two. The whole block must call it. All of
/// a group get the same result, provided that `combine` is commutative.
template <class T, class Combine>
LOSSKIT_DEVICE T reduce(T x, int group, Combine combine) {
  static_assert(sizeof(T) <= sizeof(Totals) && sizeof(T) % sizeof(int) == 0);
  for (int mask = 1; mask < group && mask < kWarp; mask *= 2) {
    x = combine(x, exchange_in_warp(x, mask));
  }
  if (group > kWarp) {
    T* of_warp = shared_memory<T>();
    if (thread_index() % kWarp == 0) {
      of_warp[thread_index() / kWarp] = x;
    }
    block_barrier();
    const int first = (thread_index() & -group) / kWarp;
    x = of_warp[first];
    for (int warp = 1; warp < group / kWarp; ++warp) {
      x = combine(x, of_warp[first + warp]);
    }
    block_barrier();
  }
  return x;
}

template <class T>
LOSSKIT_DEVICE T sum_over(int group, T x) {
  return reduce(x, group, [](T a, T b) { return a + b; });
}

/// Only the value, unless `pooled`.
LOSSKIT_DEVICE Totals sum_over(int group, const Totals& totals, bool pooled) {
  if (!pooled) {
    return {.value = sum_over(group, totals.value)};
  }
  return reduce(totals, group, [](Totals a, const Totals& b) {
    a.add(b);
    return a;
  });
}

/// The output with the highest score, the first on a tie. NaN never leads.
template <class T>
struct Leader {
  T score = -formula::kInfinity;
  T output = 0;

  LOSSKIT_DEVICE void challenge(const Leader& other) {
    if (other.score > score || (other.score == score && other.output < output)) {
      *this = other;
    }
  }
};

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
