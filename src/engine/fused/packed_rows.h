#pragma once

#include <cstdint>

#include "data/dataset.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/layer.h"

namespace losskit::engine {

struct Coding;

/// A Dataset's rows, coded and laid out as the tiles of planes that the kernels take.
class PackedRows {
 public:
  struct Tile {
    cpu::TileShape shape;
    float* features;
    float* targets;
    float* weights;  // null if all are 1
  };

  /// Reuses the memory of the last packing if it is large enough.
  void pack(const data::Dataset& dataset, const Coding& coding);

  [[nodiscard]] std::int64_t samples() const { return samples_; }
  [[nodiscard]] double total_weight() const { return total_weight_; }
  [[nodiscard]] std::int64_t tiles() const {
    return (samples_ + cpu::kTileRows - 1) / cpu::kTileRows;
  }
  [[nodiscard]] Tile tile(std::int64_t index) const {
    const auto shape = cpu::TileShape::at(index * cpu::kTileRows, samples_);
    float* start = planes_.data() + index * cpu::kTileRows * planes();
    return {shape, start, start + shape.rows * features_,
            weighted_ ? start + shape.rows * (features_ + outputs_) : nullptr};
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

}  // namespace losskit::engine
