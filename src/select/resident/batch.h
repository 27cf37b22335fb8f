#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "select/plan.h"
#include "select/resident/designs.h"

namespace losskit::select::resident {

/// The networks that are launched together, as the host draws them.
struct Batch {
  /// Takes as many from the front of `waiting` as fit a launch; none if it is empty.
  Batch(const Plan& plan, const Designs& designs, std::span<const std::int64_t> waiting,
        int multiprocessors);

  std::span<const std::int64_t> taken;
  // As in StudyLaunch:
  std::vector<Network> networks;
  std::vector<std::int32_t> rows;
  std::vector<double> numbers;
  std::int64_t residuals = 0;
  std::size_t shared_bytes = 0;
  std::int64_t epochs_per_launch = 0;
};

}  // namespace losskit::select::resident
