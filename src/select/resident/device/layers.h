// The layers of a resident network. A thread takes its own sample through them, in its own column
// of the planes; only the gradient's products cross between threads.
#pragma once

#include "kernels/activations.h"
#include "kernels/cuda/device/memory.h"
#include "kernels/cuda/device/reduce.h"
#include "select/resident/launch.h"

// NOLINTBEGIN(bugprone-implicit-widening-*): shared memory has 32-bit addresses
namespace losskit::gpu::LOSSKIT_PLATFORM {

using select::resident::kPlaneLength;
using select::resident::kQuad;
using select::resident::kTileRows;
using select::resident::Layer;
using select::resident::Product;

using Float = Lane<float>;
using Quad = Pack<float>;
static_assert(kQuad == kPack);

/// This thread's sample.
class Planes {
 public:
  LOSSKIT_DEVICE explicit Planes(int byte_offset)
      : own_(shared_memory<float>(byte_offset) + thread_index()) {}

  LOSSKIT_DEVICE float& operator[](int plane) const { return own_[plane * kPlaneLength]; }

 private:
  float* own_;
};

LOSSKIT_DEVICE Quad load_quad(const float* first) { return *as_vector<const Quad>(first); }

LOSSKIT_DEVICE Activated<Float> activate_unit(Activation activation, Float x) {
  switch (activation) {
    case Activation::tanh:
      return tanh_unit(x);
    case Activation::sigmoid:
      return sigmoid_unit(x);
    case Activation::relu:
      return relu_unit(x);
    case Activation::gelu:
      break;
  }
  return gelu_unit(x);
}

/// Leaves the sums in the value planes.
LOSSKIT_DEVICE void multiply(const Layer& layer, const float* weights, const Planes& planes) {
  for (int output = 0; output < layer.width; output += kQuad) {
    const float* column = weights + layer.weights + output;
    Quad sums = load_quad(column);
    for (int input = 0; input < layer.inputs; ++input) {
      const float x = planes[layer.input_plane + input];
      const Quad row = load_quad(column + (1 + input) * layer.width);
      LOSSKIT_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        sums.at[i] += row.at[i] * x;
      }
    }
    LOSSKIT_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      planes[layer.value_plane + output + i] = sums.at[i];
    }
  }
}

/// Leaves the slopes in the delta planes. Those of the padding stay 0, and so do its weights.
LOSSKIT_DEVICE void activate_layer(const Layer& layer, Activation activation,
                                   const Planes& planes) {
  for (int output = 0; output < layer.outputs; ++output) {
    const Activated<Float> unit = activate_unit(activation, planes[layer.value_plane + output]);
    planes[layer.value_plane + output] = unit.value.value;
    planes[layer.delta_plane + output] = unit.slope.value;
  }
}

/// Turns the slopes of the layer below into its deltas.
LOSSKIT_DEVICE void propagate(const Layer& above, const Layer& below, const float* weights,
                              const Planes& planes) {
  for (int input = 0; input < below.width; input += kQuad) {
    Quad sums{};
    for (int output = 0; output < above.width; output += kQuad) {
      Quad deltas;
      LOSSKIT_UNROLL
      for (int o = 0; o < kQuad; ++o) {
        deltas.at[o] = planes[above.delta_plane + output + o];
      }
      LOSSKIT_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        const Quad row =
            load_quad(weights + above.weights + (1 + input + i) * above.width + output);
        LOSSKIT_UNROLL
        for (int o = 0; o < kQuad; ++o) {
          sums.at[i] += row.at[o] * deltas.at[o];
        }
      }
    }
    LOSSKIT_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      if (input + i < below.outputs) {
        planes[below.delta_plane + input + i] *= sums.at[i];
      }
    }
  }
}

/// Adds input × delta over the tile's samples. Those up to the next multiple of four must be 0.
LOSSKIT_DEVICE void accumulate(const Product& product, int samples, int slices, const float* planes,
                               float* sums) {
  Quad total{};
  for (int first = product.slice * kQuad; first < samples; first += slices * kQuad) {
    const Quad inputs = load_quad(planes + product.input_plane * kPlaneLength + first);
    LOSSKIT_UNROLL
    for (int o = 0; o < kQuad; ++o) {
      const Quad deltas = load_quad(planes + (product.delta_plane + o) * kPlaneLength + first);
      LOSSKIT_UNROLL
      for (int s = 0; s < kQuad; ++s) {
        total.at[o] += inputs.at[s] * deltas.at[s];
      }
    }
  }
  LOSSKIT_UNROLL
  for (int o = 0; o < kQuad; ++o) {
    sums[product.sums + o] += total.at[o];
  }
}

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
// NOLINTEND(bugprone-implicit-widening-*)
