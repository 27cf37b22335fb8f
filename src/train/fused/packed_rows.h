#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/layer.h"
#include "model/scaling.h"

namespace losskit::train {

/// Raw features and coded targets, with the scaling to apply to each.
struct Table {
  MatrixView features;
  MatrixView targets;
  Scaling feature_scaling;
  Scaling target_scaling;
  const float* weights = nullptr;  // of each row; null if all are 1
};

/// Some rows of a table, standardised and laid out as the tiles of planes that the kernels take.
class PackedRows {
 public:
  /// Long enough to repay the sums across lanes that end each weight's gradient.
  static constexpr std::int64_t kTileRows = 16 * cpu::kRowMultiple;

  struct Tile {
    cpu::TileShape shape;
    float* features;
    float* targets;
    float* weights;  // null if all are 1
  };

  /// Reuses the memory of the last packing if it is large enough.
  void pack(const Table& table, std::span<const std::int64_t> rows);

  [[nodiscard]] std::int64_t samples() const { return samples_; }
  [[nodiscard]] double total_weight() const { return total_weight_; }
  [[nodiscard]] std::int64_t tiles() const { return (samples_ + kTileRows - 1) / kTileRows; }
  [[nodiscard]] Tile tile(std::int64_t index) const {
    const std::int64_t samples = std::min(kTileRows, samples_ - index * kTileRows);
    const std::int64_t rows = cpu::round_up(samples, cpu::kRowMultiple);
    float* start = planes_.data() + index * kTileRows * planes();
    return {{samples, rows},
            start,
            start + rows * features_,
            weighted_ ? start + rows * (features_ + outputs_) : nullptr};
  }

 private:
  [[nodiscard]] std::int64_t planes() const { return features_ + outputs_ + (weighted_ ? 1 : 0); }

  bool weighted_ = false;
  double total_weight_ = 0;
  std::int64_t samples_ = 0;
  std::int64_t features_ = 0;
  std::int64_t outputs_ = 0;
  cpu::AlignedBuffer<float> planes_;
};

}  // namespace losskit::train
