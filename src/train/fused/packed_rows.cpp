#include "train/fused/packed_rows.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "kernels/cpu/parallel.h"

namespace losskit::train {
namespace {

void pack_planes(MatrixView matrix, const Scaling& scaling, std::span<const std::int64_t> rows,
                 std::int64_t plane_length, float* planes) {
  matrix.visit([&](const auto* data) {
    // A few rows at a time, so that they stay in the cache from one column to the next.
    constexpr std::size_t kRowsAtOnce = 32;
    for (std::size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
      const std::size_t end = std::min(first + kRowsAtOnce, rows.size());
      for (std::int64_t column = 0; column < matrix.columns; ++column) {
        const double mean = scaling.mean[column];
        const double inverse_scale = 1 / scaling.scale[column];
        float* plane = planes + column * plane_length;
        for (std::size_t i = first; i < end; ++i) {
          const auto value =
              static_cast<float>((data[rows[i] * matrix.columns + column] - mean) * inverse_scale);
          plane[i] = std::isnan(value) ? 0 : value;  // a missing value becomes the mean
        }
      }
    }
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      std::fill_n(planes + column * plane_length + rows.size(), plane_length - rows.size(), 0.0F);
    }
  });
}

}  // namespace

void PackedRows::pack(const Table& table, std::span<const std::int64_t> rows) {
  constexpr std::int64_t kTilesPerThread = 8;
  samples_ = std::ssize(rows);
  features_ = table.features.columns;
  outputs_ = table.targets.columns;
  weighted_ = table.weights != nullptr;
  total_weight_ = !weighted_ ? static_cast<double>(samples_)
                             : std::transform_reduce(
                                   rows.begin(), rows.end(), 0.0, std::plus<>(),
                                   [&](std::int64_t row) -> double { return table.weights[row]; });
  planes_.reserve(cpu::round_up(samples_, cpu::kRowMultiple) * planes());
  cpu::parallel_for(tiles(), kTilesPerThread, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) {
      const Tile to = tile(index);
      const auto some = rows.subspan(index * kTileRows, to.shape.samples);
      pack_planes(table.features, table.feature_scaling, some, to.shape.rows, to.features);
      pack_planes(table.targets, table.target_scaling, some, to.shape.rows, to.targets);
      if (weighted_) {
        pack_planes({table.weights, false, 1}, Scaling(1), some, to.shape.rows, to.weights);
      }
    }
  });
}

}  // namespace losskit::train
