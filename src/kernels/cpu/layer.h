// The per-instruction-set steps of an MLP on one tile of samples.
//
// A tile's values are planes: unit u of sample s lies at [u * rows + s]. So SIMD lanes run across
// samples, and none is idle however narrow the layers are.
#pragma once

#include <cstdint>

#include "losskit/network.h"

namespace losskit::cpu {

inline constexpr std::int64_t kRowMultiple = 16;  // the most lanes of any instruction set
inline constexpr std::int64_t kSumsAtOnce = 4;
/// Long enough to repay the sums across lanes that end each weight's gradient.
inline constexpr std::int64_t kTileRows = 16 * kRowMultiple;
/// A tile reads every weight, so BLAS is faster once the weights leave the cache.
inline constexpr std::int64_t kMostCachedParameters = 500'000;

constexpr std::int64_t round_up(std::int64_t size, std::int64_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

struct TileShape {
  std::int64_t samples;
  std::int64_t rows;  // samples, padded to kRowMultiple

  /// Of the tile that starts at sample `first` of `count`.
  static constexpr TileShape at(std::int64_t first, std::int64_t count) {
    const std::int64_t samples = count - first < kTileRows ? count - first : kTileRows;
    return {samples, round_up(samples, kRowMultiple)};
  }
};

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

/// Rows of a matrix, each column as (x - mean) / scale.
struct ScaledRows {
  MatrixView matrix;
  const std::int64_t* rows;  // which ones; null for all, in order
  const double* mean;
  const double* scale;
};

struct NonFinite {
  bool nan = false;
  bool infinity = false;
};

/// to[o] = bias[o] + Σ weights[o * output_stride + i * input_stride] from[i].
/// With a null bias, the sum multiplies what `to` holds instead.
struct Product {
  const float* weights;
  std::int64_t output_stride;
  std::int64_t input_stride;
  const float* bias;
  const float* from;
  std::int64_t inputs;
  float* to;
  std::int64_t outputs;
  std::int64_t rows;
};

/// Adds the sum over rows of left[o] right[i] to sums[o * row_length() + i]. The entry after the
/// last input gets the sum of left[o] itself, which is a bias's gradient.
struct OuterProduct {
  const float* left;
  std::int64_t outputs;
  const float* right;
  std::int64_t inputs;
  const float* ones;  // a plane of them
  float* sums;
  std::int64_t rows;

  static constexpr std::int64_t row_length(std::int64_t inputs) {
    return round_up(inputs + 1, kSumsAtOnce);
  }
};

/// The last layer of a tile.
struct Head {
  Output output;
  std::int64_t outputs;
  TileShape shape;
  float* values;  // logits, until `activate_output` replaces them
  const float* targets;
  float* deltas;         // the loss's gradient
  const float* weights;  // of the samples, for `cross_entropy` and `error`; null if all are 1
};

struct LayerKernels {
  /// Writes a plane for each column, from the row at place `first` on. NaN becomes 0, which is the
  /// mean, and so does the padding.
  NonFinite (*pack)(const ScaledRows&, std::int64_t first, TileShape, float* planes);
  void (*multiply)(const Product&);
  void (*accumulate)(const OuterProduct&);
  /// Replaces pre-activations by activations. `slopes` may be null.
  void (*activate)(Activation, float* values, float* slopes, std::int64_t count);

  void (*activate_output)(const Head&);
  /// Turns deltas in the activations into deltas in the logits, and zeroes those of the padding.
  void (*pull_back)(const Head&);
  /// From the logits: the sum of the terms, and the deltas in the logits.
  double (*cross_entropy)(const Head&);
  /// From the logits: the samples misclassified or, for a linear output, the sum of squared errors
  /// with each output's multiplied by its `scale`.
  double (*error)(const Head&, const double* scale);
};

/// The arrays of floats need room for kRowMultiple more, which may be read or overwritten.
struct VectorKernels {
  double (*dot)(const double* a, const double* b, std::int64_t size);
  /// to = a + factor b.
  void (*add_multiple)(const double* a, double factor, const double* b, double* to,
                       std::int64_t size);
  void (*narrow)(const double* from, float* to, std::int64_t size);
  /// From an OuterProduct's sums to a layer's gradient: its weights, and then its biases.
  void (*scale_sums)(const float* sums, std::int64_t inputs, std::int64_t outputs, double scale,
                     double* gradient);
};

}  // namespace losskit::cpu
