// Keeps each launch short, since the watchdog of a GPU that drives a display ends one after two
// seconds. Work is counted in multiply-adds.
#pragma once

#include <algorithm>
#include <cstdint>

#include "select/resident/launch.h"

namespace losskit::select::resident {

/// For one multiprocessor. That is a fifth of a second at 5e9 a second, which is 3% of the peak of
/// one with 128 lanes at 1.3 GHz. Only the tests change it.
inline double work_per_launch = 1e9;

/// A row goes forward and back for the gradient, and forward again for its error. Its activations
/// and loss, and each pass's barriers, count as multiply-adds that would take as long.
inline double work_per_epoch(const ChipLayout& layout, std::int64_t rows) {
  constexpr double kPerPlane = 16;
  constexpr double kPerEpoch = 1e5;
  return static_cast<double>(rows) * (4.0 * layout.parameters + kPerPlane * layout.planes) +
         kPerEpoch;
}

/// Of the networks of a launch.
struct Workload {
  double total = 0;
  double largest = 0;

  void add(double work) {
    total += work;
    largest = std::max(largest, work);
  }

  /// How many epochs of them fit one launch. A block never leaves its multiprocessor.
  [[nodiscard]] std::int64_t epochs_per_launch(int multiprocessors) const {
    return static_cast<std::int64_t>(work_per_launch / std::max(largest, total / multiprocessors));
  }
};

}  // namespace losskit::select::resident
