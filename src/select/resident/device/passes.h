// A block's passes over some rows of the table. The whole block must make each call, and every
// thread gets the same result.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/deviation.h"
#include "select/resident/device/head.h"
#include "select/resident/device/layers.h"

// NOLINTBEGIN(bugprone-implicit-widening-*): shared memory has 32-bit addresses
namespace losskit::gpu::LOSSKIT_PLATFORM {

using select::resident::Arrays;
using select::resident::ChipLayout;
using select::resident::kFeaturePlane;
using select::resident::Network;
using select::resident::Part;
using select::resident::StudyLaunch;

/// The network of this block.
struct Resident {
  const StudyLaunch& launch;
  const Network& network;
  const Design& design;
};

/// Takes a sample from the table to its logits.
class Forward {
 public:
  LOSSKIT_DEVICE Forward(const Resident& resident, const Part& part)
      : layers_(resident.design.layout.layers.data()),
        depth_(resident.design.layout.depth),
        features_(resident.design.layout.features),
        outputs_(resident.design.layout.outputs),
        activation_(resident.design.activation),
        table_rows_(resident.launch.table_rows),
        rows_(resident.launch.rows + part.first),
        feature_columns_(resident.launch.features),
        target_columns_(resident.design.targets),
        means_(shared_memory<float>(resident.design.layout.arrays.scaling)),
        weights_(shared_memory<float>(resident.design.layout.arrays.weights)),
        planes_(resident.design.layout.arrays.planes) {}

  /// `sample` counts the part's rows.
  LOSSKIT_DEVICE PlaneRow operator()(int sample) const {
    const std::int64_t row = rows_[sample];
    load(feature_columns_ + row, 0, features_);
    load(target_columns_ + row, features_, outputs_);
    for (int index = 0;; ++index) {
      const Layer layer = layers_[index];
      multiply(layer, weights_, planes_);
      if (index + 1 == depth_) {
        return {planes_, layer.value_plane, kFeaturePlane + features_, layer.delta_plane, outputs_};
      }
      activate_layer(layer, activation_, planes_);
    }
  }

  /// From the last layer's deltas to all the others.
  LOSSKIT_DEVICE void go_back() const {
    for (int index = depth_ - 1; index > 0; --index) {
      propagate(Layer(layers_[index]), Layer(layers_[index - 1]), weights_, planes_);
    }
  }

 private:
  /// Eight loads are under way at a time.
  LOSSKIT_DEVICE void load(const float* in_first_column, int first, int count) const {
    constexpr int kAtOnce = 8;
    const float* inverse_scales = means_ + features_ + outputs_;
    for (int start = 0; start < count; start += kAtOnce) {
      std::array<float, kAtOnce> raw;
      LOSSKIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        raw[i] = start + i < count ? in_first_column[(start + i) * table_rows_] : 0;
      }
      LOSSKIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (start + i < count) {
          const int column = first + start + i;
          const float x = (raw[i] - means_[column]) * inverse_scales[column];
          planes_[kFeaturePlane + column] = std::isnan(x) ? 0 : x;  // missing, so the mean
        }
      }
    }
  }

  const Layer* layers_;
  int depth_;
  int features_;
  int outputs_;
  Activation activation_;
  std::int64_t table_rows_;
  const std::int32_t* rows_;
  const float* feature_columns_;
  const float* target_columns_;
  const float* means_;
  const float* weights_;
  Planes planes_;
};

/// Over the training rows. Leaves the gradient's sums, slice by slice.
LOSSKIT_DEVICE_CALL Totals gradient_pass(Resident resident, LossSettings settings) {
  const ChipLayout& layout = resident.design.layout;
  const Part part = resident.network.training;
  const Forward forward(resident, part);
  const Output output = resident.design.loss_takes;
  const int slices = layout.slices;
  const int products = layout.products;
  const int parameters = layout.parameters;
  auto* sums = shared_memory<float>(layout.arrays.sums);
  for (int slice = 0; slice < slices; ++slice) {
    for (int i = thread_index(); i < parameters; i += kTileRows) {
      sums[slice * parameters + i] = 0;
    }
  }
  block_barrier();  // for the weights too

  Totals totals;
  for (int first = 0; first < part.count; first += kTileRows) {
    const int samples = part.count - first < kTileRows ? part.count - first : kTileRows;
    if (thread_index() < samples) {
      take_loss(forward(first + thread_index()), output, settings, totals);
      forward.go_back();
    } else if (thread_index() < divide_up(samples, kQuad) * kQuad) {
      const Planes planes(layout.arrays.planes);
      for (int plane = kFeaturePlane; plane < layout.planes; ++plane) {
        planes[plane] = 0;
      }
    }
    block_barrier();
    for (int i = thread_index(); i < products; i += kTileRows) {
      accumulate(Product(resident.design.products[i]), samples, slices,
                 shared_memory<float>(layout.arrays.planes), sums);
    }
    block_barrier();
  }
  return sum_over(kTileRows, totals, resident.design.pooled);
}

/// As Score::error.
LOSSKIT_DEVICE_CALL double error_pass(Resident resident, Part part) {
  const ChipLayout& layout = resident.design.layout;
  const Output output = resident.design.output;
  const double* scale = resident.launch.numbers + resident.network.numbers + layout.parameters +
                        2 * (layout.features + layout.outputs);
  const Forward forward(resident, part);
  double total = 0;
  for (int sample = thread_index(); sample < part.count; sample += kTileRows) {
    total += take_error(forward(sample), output, scale);
  }
  const double mean = sum_over(kTileRows, total) / part.count;
  return output == Output::linear ? std::sqrt(mean / layout.outputs) : mean;
}

/// As cpu::robust_scale about 0, of sizes that the block has written.
LOSSKIT_DEVICE double robust_scale(const float* sizes, int count) {
  double total = 0;
  for (int i = thread_index(); i < count; i += kTileRows) {
    total += sizes[i];
  }
  total = sum_over(kTileRows, total);
  if (std::isnan(total)) {
    return total;
  }

  // Positive floats are in the order of their bits, so the middle two are found bit by bit.
  const auto at_rank = [&](int rank) {
    std::uint32_t found = 0;
    for (std::uint32_t bit = 1U << 30; bit != 0; bit /= 2) {
      int below = 0;
      for (int i = thread_index(); i < count; i += kTileRows) {
        std::uint32_t bits = 0;
        memcpy(&bits, sizes + i, sizeof(bits));
        below += bits < (found | bit) ? 1 : 0;
      }
      found |= sum_over(kTileRows, below) <= rank ? bit : 0;
    }
    float size = 0;
    memcpy(&size, &found, sizeof(size));
    return static_cast<double>(size);
  };
  const double upper = at_rank(count / 2);
  const double median = count % 2 == 1 ? upper : (at_rank(count / 2 - 1) + upper) / 2;
  return scale_from_deviations(median, [&] { return total / count; });
}

/// As data::robust_deviation of the training rows' residuals.
LOSSKIT_DEVICE_CALL double deviation_pass(Resident resident) {
  const Part part = resident.network.training;
  float* sizes = resident.launch.residuals + resident.network.residuals;
  const Forward forward(resident, part);
  block_barrier();  // for the weights
  // Each thread reads back only the sizes that it has written.
  for (int sample = thread_index(); sample < part.count; sample += kTileRows) {
    forward(sample).visit(
        [&](Float y, Float t, int k) { sizes[k * part.count + sample] = abs(t - y).value; });
  }
  double largest = 0;
  for (int output = 0; output < resident.design.layout.outputs; ++output, sizes += part.count) {
    const double deviation = robust_scale(sizes, part.count);
    largest = deviation > largest || std::isnan(deviation) ? deviation : largest;
  }
  return largest;
}

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
// NOLINTEND(bugprone-implicit-widening-*)
