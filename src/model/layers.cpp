#include "model/layers.h"

#include <algorithm>
#include <atomic>

#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/crew.h"
#include "kernels/cpu/flush_denormals.h"
#include "kernels/cpu/tile.h"

namespace losskit {
namespace {

constexpr std::int64_t kMostScratchKept = 1 << 21;  // floats: 8 MB for each thread
thread_local cpu::AlignedBuffer<float> scratch_of_thread;

}  // namespace

Scratch::Scratch(std::int64_t floats)
    : data(scratch_of_thread.reserve(floats)), is_kept_(floats <= kMostScratchKept) {}

Scratch::~Scratch() {
  if (!is_kept_) {
    scratch_of_thread = {};
  }
}

void Layers::forward(const float* features, cpu::TileShape shape, float* values,
                     float* slopes) const {
  const cpu::LayerKernels& kernels = cpu::kernels().layers;
  const float* inputs = features;
  for (const Layer& layer : all) {
    const std::int64_t start = layer.first_unit * shape.rows;
    kernels.multiply({.weights = layer.weights,
                      .output_stride = layer.inputs,
                      .input_stride = 1,
                      .bias = layer.biases,
                      .from = inputs,
                      .inputs = layer.inputs,
                      .to = values + start,
                      .outputs = layer.outputs,
                      .rows = shape.rows});
    if (&layer != &all.back()) {
      kernels.activate(activation, values + start, slopes != nullptr ? slopes + start : nullptr,
                       layer.outputs * shape.rows);
    }
    inputs = values + start;
  }
}

cpu::NonFinite Layers::predict(const cpu::ScaledRows& features, std::int64_t count,
                               float* logits) const {
  constexpr std::int64_t kRowsPerPart = 4 * cpu::kTileRows;
  const std::int64_t inputs = all.front().inputs;
  const Layer& last = all.back();
  std::atomic<bool> has_nan = false;
  std::atomic<bool> has_infinity = false;
  cpu::share_out((count + kRowsPerPart - 1) / kRowsPerPart, [&](std::int64_t part) {
    const cpu::FlushDenormals flush;
    const std::int64_t longest = cpu::TileShape::at(0, count).rows;
    const Scratch scratch((inputs + units) * longest);
    float* values = scratch.data + inputs * longest;
    const std::int64_t end = std::min(count, (part + 1) * kRowsPerPart);
    for (std::int64_t first = part * kRowsPerPart; first < end; first += cpu::kTileRows) {
      const auto shape = cpu::TileShape::at(first, count);
      const cpu::NonFinite found = cpu::kernels().layers.pack(features, first, shape, scratch.data);
      if (found.nan) {
        has_nan = true;
      }
      if (found.infinity) {
        has_infinity = true;
      }
      forward(scratch.data, shape, values, nullptr);
      cpu::kernels().float32.transpose(values + last.first_unit * shape.rows, shape.rows,
                                       logits + first * last.outputs, last.outputs, shape.samples,
                                       last.outputs);
    }
  });
  return {has_nan, has_infinity};
}

}  // namespace losskit
