// Prints the machine's float32 multiply-add peak in GFLOP/s, on all cores. Built for this
// processor.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "kernels/cpu/simd/products.h"

namespace {

using losskit::cpu::native::Floats;

constexpr int kChains = 12;  // enough to hide the latency of each
constexpr int kSteps = 20'000'000;

volatile float seed = 1;

[[gnu::flatten]] void multiply_add() {
  const Floats factor = seed;
  std::array<Floats, kChains> sums{};
  losskit::cpu::native::unrolled<kChains>([&](int i) { sums[i] = i; });
  for (int step = 0; step < kSteps; ++step) {
    losskit::cpu::native::unrolled<kChains>([&](int i) { sums[i] = sums[i] * factor + factor; });
  }
  Floats total = 0;
  losskit::cpu::native::unrolled<kChains>([&](int i) { total = total + sums[i]; });
  volatile const float sink = lane_sum(total).lanes[0];
  (void)sink;
}

}  // namespace

int main() {
  const unsigned cores = std::thread::hardware_concurrency();
  double best = 0;
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads(cores);
    for (std::thread& thread : threads) {
      thread = std::thread(multiply_add);
    }
    for (std::thread& thread : threads) {
      thread.join();
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2e-9 * cores * Floats::kLanes * kChains * kSteps / seconds.count());
  }
  std::printf("%.0f GFLOP/s on %u cores\n", best, cores);
}
