#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <utility>

namespace losskit {

/// Random numbers that are the same with every standard library, whose distributions are not.
class Random {
 public:
  /// Different streams of one seed are independent.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0)
      : engine_(seed * kSpread + (stream + 1) * kSpread * kSpread) {}

  std::uint64_t bits() { return engine_(); }

  /// In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  /// In [-radius, radius).
  double within(double radius) { return radius * (2 * uniform() - 1); }

  void shuffle(std::span<std::int64_t> items) {
    for (std::size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[bits() % left]);
    }
  }

 private:
  static constexpr std::uint64_t kSpread = 0x9e3779b97f4a7c15;

  std::mt19937_64 engine_;
};

}  // namespace losskit
