#include "train/fused/tile_pass.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace losskit::train {

Layout::Layout(const Architecture& architecture)
    : activation(architecture.activation), output(architecture.output) {
  for (std::size_t layer = 0; layer < architecture.layers(); ++layer) {
    const std::int64_t inputs = architecture.widths[layer];
    const std::int64_t outputs = architecture.widths[layer + 1];
    layers.push_back({inputs, outputs, parameters, sums, units});
    parameters += outputs * (inputs + 1);
    sums += outputs * cpu::OuterProduct::row_length(inputs);
    units += outputs;
  }
}

TilePass::TilePass(const Layout& layout, const TrainingLoss& loss)
    : layout_(layout), loss_(loss), kernels_(cpu::kernels()) {
  const std::int64_t size = layout.units * PackedRows::kTileRows;
  values_.reserve(size);
  std::fill_n(deltas_.reserve(size), size, 0.0F);
  std::fill_n(ones_.reserve(PackedRows::kTileRows), PackedRows::kTileRows, 1.0F);
}

float* TilePass::values_of(std::size_t layer) const {
  return values_.data() + layout_.layers[layer].unit * tile_.shape.rows;
}

float* TilePass::deltas_of(std::size_t layer) const {
  return deltas_.data() + layout_.layers[layer].unit * tile_.shape.rows;
}

const float* TilePass::inputs_of(std::size_t layer) const {
  return layer == 0 ? tile_.features : values_of(layer - 1);
}

cpu::Head TilePass::head() const {
  const std::size_t last = layout_.layers.size() - 1;
  return {layout_.output, layout_.layers[last].outputs,
          tile_.shape,    values_of(last),
          tile_.targets,  deltas_of(last),
          tile_.weights};
}

void TilePass::forward(const float* parameters, const PackedRows& rows, std::int64_t tile,
                       bool keep_slopes) {
  parameters_ = parameters;
  tile_ = rows.tile(tile);
  for (std::size_t index = 0; index < layout_.layers.size(); ++index) {
    const Layout::Layer& layer = layout_.layers[index];
    const float* weights = parameters + layer.parameters;
    kernels_.layers.multiply({.weights = weights,
                              .output_stride = layer.inputs,
                              .input_stride = 1,
                              .bias = weights + layer.outputs * layer.inputs,
                              .from = inputs_of(index),
                              .inputs = layer.inputs,
                              .to = values_of(index),
                              .outputs = layer.outputs,
                              .rows = tile_.shape.rows});
    if (index + 1 < layout_.layers.size()) {
      kernels_.layers.activate(layout_.activation, values_of(index),
                               keep_slopes ? deltas_of(index) : nullptr,
                               layer.outputs * tile_.shape.rows);
    }
  }
}

double TilePass::error(const double* target_scale) const {
  return kernels_.layers.error(head(), target_scale);
}

Totals TilePass::loss(double offset) {
  cpu::Head last = head();
  const formula::Spec& spec = loss_.descended;
  if (spec.loss->is_cross_entropy) {
    return {.value = kernels_.layers.cross_entropy(last)};
  }
  last.output = spec.loss->takes_logits ? Output::linear : last.output;
  kernels_.layers.activate_output(last);

  // Terms per output are one flat run, unless there is padding between planes, or a weight.
  const auto [samples, rows] = last.shape;
  const bool by_plane = loss_.term_per_output && (samples != rows || last.weights != nullptr);
  const bool flat = loss_.term_per_output && !by_plane;
  const auto evaluate = spec.loss->kernels->float32.across_terms;
  cpu::Tile<float> terms{.terms = flat ? samples * last.outputs : samples,
                         .outputs = loss_.term_per_output ? 1 : last.outputs,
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
  kernels_.layers.pull_back(last);
  return totals;
}

void TilePass::propagate_deltas(std::size_t layer) const {
  const Layout::Layer& above = layout_.layers[layer];
  kernels_.layers.multiply({.weights = parameters_ + above.parameters,
                            .output_stride = 1,
                            .input_stride = above.inputs,
                            .bias = nullptr,
                            .from = deltas_of(layer),
                            .inputs = above.outputs,
                            .to = deltas_of(layer - 1),
                            .outputs = above.inputs,
                            .rows = tile_.shape.rows});
}

void TilePass::backward(float* sums) {
  for (std::size_t index = layout_.layers.size(); index-- > 0;) {
    const Layout::Layer& layer = layout_.layers[index];
    kernels_.layers.accumulate({.left = deltas_of(index),
                                .outputs = layer.outputs,
                                .right = inputs_of(index),
                                .inputs = layer.inputs,
                                .ones = ones_.data(),
                                .sums = sums + layer.sums,
                                .rows = tile_.shape.rows});
    if (index > 0) {
      propagate_deltas(index);
    }
  }
}

/// A plane per parameter: the derivative of one output, times √ω.
void TilePass::fill_jacobian(std::int64_t output, float* jacobian) {
  const cpu::Head last = head();
  const std::int64_t rows = last.shape.rows;
  std::fill_n(last.deltas, last.outputs * rows, 0.0F);
  float* root_weight = last.deltas + output * rows;
  for (std::int64_t row = 0; row < rows; ++row) {
    root_weight[row] = last.targets[output * rows + row] - last.values[output * rows + row];
  }
  loss_.descended.loss->kernels->float32.curves({.terms = rows,
                                                 .parameters = loss_.descended.values,
                                                 .input = {root_weight},
                                                 .values = root_weight});
  for (std::int64_t row = 0; row < rows; ++row) {
    root_weight[row] =
        std::sqrt(root_weight[row] * (last.weights != nullptr ? last.weights[row] : 1));
  }
  kernels_.layers.pull_back(last);

  for (std::size_t index = layout_.layers.size(); index-- > 0;) {
    const Layout::Layer& layer = layout_.layers[index];
    const float* deltas = deltas_of(index);
    float* plane = jacobian + layer.parameters * rows;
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

void TilePass::add_curvature(double* matrix) {
  const std::int64_t size = layout_.parameters;
  const std::int64_t rows = tile_.shape.rows;
  const std::int64_t length = cpu::OuterProduct::row_length(size);
  const std::int64_t slope_count = layout_.layers.back().unit * rows;
  float* jacobian =
      curvature_scratch_.reserve((size + layout_.units) * PackedRows::kTileRows + size * length);
  float* slopes = jacobian + size * rows;
  float* sums = slopes + slope_count;
  std::copy_n(deltas_.data(), slope_count, slopes);
  std::fill_n(sums, size * length, 0.0F);

  kernels_.layers.activate_output(head());
  for (std::int64_t output = 0; output < layout_.layers.back().outputs; ++output) {
    std::copy_n(slopes, slope_count, deltas_.data());
    fill_jacobian(output, jacobian);
    kernels_.layers.accumulate({jacobian, size, jacobian, size, ones_.data(), sums, rows});
  }
  for (std::int64_t i = 0; i < size; ++i) {
    for (std::int64_t j = 0; j < size; ++j) {
      matrix[i * size + j] += sums[i * length + j];
    }
  }
}

}  // namespace losskit::train
