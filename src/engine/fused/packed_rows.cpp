#include "engine/fused/packed_rows.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "engine/task.h"
#include "kernels/cpu/crew.h"
#include "kernels/cpu/tile.h"
#include "model/matrix.h"
#include "ops/output_layer.h"

namespace losskit::engine {
namespace {

void pack_labels(std::span<const std::int64_t> labels, std::span<const std::int64_t> rows,
                 OutputLayer layer, const PackedRows::Tile& tile) {
  std::fill_n(tile.targets, layer.outputs * tile.shape.rows,
              layer.output == Output::tanh ? -1.0F : 0.0F);
  // A single output stands for class 1.
  const std::int64_t first_class = ops::count_classes(layer.outputs) - layer.outputs;
  for (std::int64_t i = 0; i < tile.shape.samples; ++i) {
    if (const std::int64_t output = labels[rows[i]] - first_class; output >= 0) {
      tile.targets[output * tile.shape.rows + i] = 1;
    }
  }
}

}  // namespace

void PackedRows::pack(const data::Dataset& dataset, const Coding& coding) {
  constexpr std::int64_t kTilesPerPart = 8;
  const std::span weights = data::span_of<float>(dataset.weights);
  samples_ = dataset.size();
  features_ = dataset.features.size(1);
  outputs_ = coding.layer.outputs;
  weighted_ = !weights.empty();
  total_weight_ = !weighted_ ? static_cast<double>(samples_)
                             : std::transform_reduce(
                                   dataset.rows.begin(), dataset.rows.end(), 0.0, std::plus<>(),
                                   [&](std::int64_t row) -> double { return weights[row]; });
  planes_.reserve(cpu::round_up(samples_, cpu::kRowMultiple) * planes());
  cpu::share_out((tiles() + kTilesPerPart - 1) / kTilesPerPart, [&](std::int64_t part) {
    const std::int64_t end = std::min(tiles(), (part + 1) * kTilesPerPart);
    for (std::int64_t index = part * kTilesPerPart; index < end; ++index) {
      const Tile to = tile(index);
      const auto rows = std::span(dataset.rows).subspan(index * cpu::kTileRows, to.shape.samples);
      const auto standardize = [&](const at::Tensor& matrix, const Scaling& scaling, float* into) {
        cpu::kernels().layers.pack(
            {view_of(matrix), rows.data(), scaling.mean.data(), scaling.scale.data()}, 0, to.shape,
            into);
      };
      standardize(dataset.features, coding.features, to.features);
      if (dataset.has_labels()) {
        pack_labels(data::span_of<std::int64_t>(dataset.targets), rows, coding.layer, to);
      } else {
        standardize(dataset.targets, coding.targets, to.targets);
      }
      for (std::int64_t i = 0; weighted_ && i < to.shape.rows; ++i) {
        to.weights[i] = i < to.shape.samples ? weights[rows[i]] : 0;
      }
    }
  });
}

}  // namespace losskit::engine
