#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace losskit {

/// Standardises a column as (x - mean) / scale.
struct Scaling {
  /// Leaves the columns as they are.
  explicit Scaling(std::int64_t columns) : mean(columns, 0), scale(columns, 1) {}

  Scaling(std::vector<double> means, std::vector<double> scales)
      : mean(std::move(means)), scale(std::move(scales)) {}

  bool operator==(const Scaling&) const = default;

  std::vector<double> mean;
  std::vector<double> scale;
};

}  // namespace losskit
