#include "engine/fused/tile_pass.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace losskit::engine {
namespace {

alignas(64) constexpr auto kOnes = [] {
  std::array<float, cpu::kTileRows> ones{};
  ones.fill(1);
  return ones;
}();

}  // namespace

TilePass::TilePass(const Layers& layers, Output output)
    : layers_(layers), output_(output), scratch_(2 * layers.units * cpu::kTileRows) {}

float* TilePass::values_of(std::size_t layer) const {
  return scratch_.data + layers_.all[layer].first_unit * tile_.shape.rows;
}

float* TilePass::deltas_of(std::size_t layer) const {
  return values_of(layer) + layers_.units * tile_.shape.rows;
}

const float* TilePass::inputs_of(std::size_t layer) const {
  return layer == 0 ? tile_.features : values_of(layer - 1);
}

cpu::Head TilePass::head() const {
  const std::size_t last = layers_.all.size() - 1;
  return {output_,       layers_.all[last].outputs, tile_.shape,  values_of(last),
          tile_.targets, deltas_of(last),           tile_.weights};
}

void TilePass::forward(const PackedRows::Tile& tile, bool keep_slopes) {
  tile_ = tile;
  layers_.forward(tile.features, tile.shape, values_of(0), keep_slopes ? deltas_of(0) : nullptr);
}

double TilePass::error(const double* target_scale) const {
  return kernels_.error(head(), target_scale);
}

Totals TilePass::loss(const formula::Spec& spec, bool term_per_output, double offset) {
  cpu::Head last = head();
  if (spec.loss->is_cross_entropy) {
    return {.value = kernels_.cross_entropy(last)};
  }
  last.output = spec.loss->takes_logits ? Output::linear : last.output;
  kernels_.activate_output(last);

  // Terms per output are one flat run, unless there is padding between planes, or a weight.
  const auto [samples, rows] = last.shape;
  const bool by_plane = term_per_output && (samples != rows || last.weights != nullptr);
  const bool flat = term_per_output && !by_plane;
  const auto evaluate = spec.loss->kernels->float32.across_terms;
  cpu::Tile<float> terms{.terms = flat ? samples * last.outputs : samples,
                         .outputs = term_per_output ? 1 : last.outputs,
                         .parameters = spec.values,
                         .offset = static_cast<float>(offset),
                         .weight = last.weights};
  Totals totals;
  for (std::int64_t plane = 0; plane < (by_plane ? last.outputs : 1); ++plane) {
    terms.input = {last.values + plane * rows, rows};
    terms.target = {tile_.targets + plane * rows, rows};
    terms.input_gradient = {last.deltas + plane * rows, rows};
    totals.add(evaluate(terms));
  }
  kernels_.pull_back(last);
  return totals;
}

void TilePass::propagate_deltas(std::size_t layer) const {
  const Layers::Layer& above = layers_.all[layer];
  kernels_.multiply({.weights = above.weights,
                     .output_stride = 1,
                     .input_stride = above.inputs,
                     .bias = nullptr,
                     .from = deltas_of(layer),
                     .inputs = above.outputs,
                     .to = deltas_of(layer - 1),
                     .outputs = above.inputs,
                     .rows = tile_.shape.rows});
}

void TilePass::backward(float* end_of_sums) {
  for (std::size_t index = layers_.all.size(); index-- > 0;) {
    const Layers::Layer& layer = layers_.all[index];
    end_of_sums -= count_sums(layer);
    kernels_.accumulate({.left = deltas_of(index),
                         .outputs = layer.outputs,
                         .right = inputs_of(index),
                         .inputs = layer.inputs,
                         .ones = kOnes.data(),
                         .sums = end_of_sums,
                         .rows = tile_.shape.rows});
    if (index > 0) {
      propagate_deltas(index);
    }
  }
}

/// A plane per parameter: the derivative of one output, times √ω.
void TilePass::fill_jacobian(const formula::Spec& spec, std::int64_t output, float* end_of_planes) {
  const cpu::Head last = head();
  const std::int64_t rows = last.shape.rows;
  std::fill_n(last.deltas, last.outputs * rows, 0.0F);
  float* root_weight = last.deltas + output * rows;
  for (std::int64_t row = 0; row < rows; ++row) {
    root_weight[row] = last.targets[output * rows + row] - last.values[output * rows + row];
  }
  spec.loss->kernels->float32.curves(
      {.terms = rows, .parameters = spec.values, .input = {root_weight}, .values = root_weight});
  for (std::int64_t row = 0; row < rows; ++row) {
    root_weight[row] =
        std::sqrt(root_weight[row] * (last.weights != nullptr ? last.weights[row] : 1));
  }
  kernels_.pull_back(last);

  for (std::size_t index = layers_.all.size(); index-- > 0;) {
    const Layers::Layer& layer = layers_.all[index];
    const float* deltas = deltas_of(index);
    end_of_planes -= layer.outputs * (layer.inputs + 1) * rows;
    float* plane = end_of_planes;
    for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
      for (std::int64_t input = 0; input < layer.inputs; ++input) {
        plane = std::transform(deltas + unit * rows, deltas + (unit + 1) * rows,
                               inputs_of(index) + input * rows, plane, std::multiplies<>());
      }
    }
    std::copy_n(deltas, layer.outputs * rows, plane);
    if (index > 0) {
      propagate_deltas(index);
    }
  }
}

void TilePass::add_curvature(const formula::Spec& spec, std::int64_t size, double* matrix) {
  const std::int64_t rows = tile_.shape.rows;
  const std::int64_t length = cpu::OuterProduct::row_length(size);
  const std::int64_t slope_count = layers_.all.back().first_unit * rows;
  float* jacobian =
      curvature_scratch_.reserve((size + layers_.units) * cpu::kTileRows + size * length);
  float* slopes = jacobian + size * rows;
  float* sums = slopes + slope_count;
  std::copy_n(deltas_of(0), slope_count, slopes);
  std::fill_n(sums, size * length, 0.0F);

  kernels_.activate_output(head());
  for (std::int64_t output = 0; output < layers_.all.back().outputs; ++output) {
    std::copy_n(slopes, slope_count, deltas_of(0));
    fill_jacobian(spec, output, jacobian + size * rows);
    kernels_.accumulate({jacobian, size, jacobian, size, kOnes.data(), sums, rows});
  }
  for (std::int64_t i = 0; i < size; ++i) {
    for (std::int64_t j = 0; j < size; ++j) {
      matrix[i * size + j] += sums[i * length + j];
    }
  }
}

}  // namespace losskit::engine
