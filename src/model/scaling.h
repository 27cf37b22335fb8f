#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace losskit {

/// A dense row-major matrix of floats or doubles that lives elsewhere.
struct MatrixView {
  const void* data = nullptr;
  bool is_double = false;
  std::int64_t columns = 0;

  template <class Visit>
  void visit(Visit visit) const {
    is_double ? visit(static_cast<const double*>(data)) : visit(static_cast<const float*>(data));
  }
};

/// Standardises a column as (x - mean) / scale.
struct Scaling {
  /// Leaves the columns as they are.
  explicit Scaling(std::int64_t columns) : mean(columns, 0), scale(columns, 1) {}

  Scaling(std::vector<double> means, std::vector<double> scales)
      : mean(std::move(means)), scale(std::move(scales)) {}

  /// From the given rows alone. NaN is left out, and a constant column gets a scale of 1.
  Scaling(MatrixView matrix, std::span<const std::int64_t> rows);

  /// By median and MAD, which outliers cannot move.
  static Scaling robust(MatrixView matrix, std::span<const std::int64_t> rows);

  std::vector<double> mean;
  std::vector<double> scale;
};

}  // namespace losskit
