#include "train/fused/packed_rows.h"

#include <algorithm>

#include "kernels/cpu/parallel.h"

namespace losskit::train {
namespace {

void pack_planes(MatrixView matrix, const Scaling& scaling, std::span<const std::int64_t> rows,
                 std::int64_t plane_length, float* planes) {
  matrix.visit([&](const auto* data) {
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      const double mean = scaling.mean[column];
      const double inverse_scale = 1 / scaling.scale[column];
      float* plane = planes + column * plane_length;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        plane[i] =
            static_cast<float>((data[rows[i] * matrix.columns + column] - mean) * inverse_scale);
      }
      std::fill(plane + rows.size(), plane + plane_length, 0.0F);
    }
  });
}

}  // namespace

void PackedRows::pack(const Table& table, std::span<const std::int64_t> rows) {
  constexpr std::int64_t kTilesPerThread = 8;
  samples_ = std::ssize(rows);
  features_ = table.features.columns;
  outputs_ = table.targets.columns;
  planes_.reserve(cpu::round_up(samples_, cpu::kRowMultiple) * (features_ + outputs_));
  cpu::parallel_for(tiles(), kTilesPerThread, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) {
      const Tile to = tile(index);
      const auto some = rows.subspan(index * kTileRows, to.shape.samples);
      pack_planes(table.features, table.feature_scaling, some, to.shape.rows, to.features);
      pack_planes(table.targets, table.target_scaling, some, to.shape.rows, to.targets);
    }
  });
}

PackedRows::Tile PackedRows::tile(std::int64_t index) const {
  const std::int64_t samples = std::min(kTileRows, samples_ - index * kTileRows);
  const std::int64_t rows = cpu::round_up(samples, cpu::kRowMultiple);
  float* start = planes_.data() + index * kTileRows * (features_ + outputs_);
  return {{samples, rows}, start, start + rows * features_};
}

}  // namespace losskit::train
