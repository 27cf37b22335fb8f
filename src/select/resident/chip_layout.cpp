#include "select/resident/chip_layout.h"

#include <algorithm>
#include <utility>

#include "kernels/cuda/launches.h"

namespace losskit::select::resident {
namespace {

int padded(std::int64_t count) { return static_cast<int>(gpu::divide_up(count, kQuad) * kQuad); }

Arrays place_arrays(const ChipLayout& layout) {
  int end = gpu::kReduceBytes;
  const auto floats = [&](int count) {
    const int start = end;
    end += padded(count) * static_cast<int>(sizeof(float));
    return start;
  };
  return {.parameters = floats(2 * layout.parameters),
          .weights = floats(layout.parameters),
          .gradient = floats(layout.parameters),
          .sums = floats(layout.slices * layout.parameters),
          .scaling = floats(2 * (layout.features + layout.outputs)),
          .planes = floats(layout.planes * kPlaneLength),
          .end = end};
}

}  // namespace

std::optional<ChipLayout> lay_out(const Architecture& architecture, std::size_t most_bytes) {
  // The second bound also keeps all that follows within an int.
  if (architecture.layers() > kMostLayers ||
      architecture.parameter_count() * sizeof(double) > most_bytes) {
    return {};
  }
  ChipLayout layout{};
  layout.depth = static_cast<int>(architecture.layers());
  layout.features = static_cast<int>(architecture.widths.front());
  layout.outputs = static_cast<int>(architecture.widths.back());
  layout.planes = kFeaturePlane + layout.features + layout.outputs;
  for (int index = 0; index < layout.depth; ++index) {
    const auto inputs = static_cast<int>(architecture.widths[index]);
    const auto outputs = static_cast<int>(architecture.widths[index + 1]);
    const int width = padded(outputs);
    layout.layers[index] = {
        .inputs = inputs,
        .outputs = outputs,
        .width = width,
        .weights = layout.parameters,
        .input_plane = index == 0 ? kFeaturePlane : layout.layers[index - 1].value_plane,
        .value_plane = layout.planes,
        .delta_plane = layout.planes + width};
    layout.parameters += (1 + (index == 0 ? inputs : padded(inputs))) * width;
    layout.planes += 2 * width;
    layout.products += (1 + inputs) * width / kQuad;
  }
  // A network with fewer products than threads shares out the samples too.
  constexpr int kMostSlices = 8;
  layout.slices = std::clamp(kTileRows / layout.products, 1, kMostSlices);
  layout.products *= layout.slices;
  layout.arrays = place_arrays(layout);
  return std::cmp_less_equal(layout.arrays.end, most_bytes) ? std::optional(layout) : std::nullopt;
}

std::vector<Product> list_products(const ChipLayout& layout) {
  std::vector<Product> products;
  for (int slice = 0; slice < layout.slices; ++slice) {
    for (const Layer& layer : std::span(layout.layers).first(layout.depth)) {
      for (int output = 0; output < layer.width; output += kQuad) {
        for (int row = 0; row <= layer.inputs; ++row) {
          products.push_back(
              {.input_plane = row == 0 ? 0 : layer.input_plane + row - 1,
               .delta_plane = layer.delta_plane + output,
               .slice = slice,
               .sums = slice * layout.parameters + layer.weights + row * layer.width + output});
        }
      }
    }
  }
  return products;
}

void pad_parameters(const ChipLayout& layout, std::span<const double> parameters, double* padded) {
  auto next = parameters.begin();
  for (const Layer& layer : std::span(layout.layers).first(layout.depth)) {
    for (int output = 0; output < layer.outputs; ++output) {
      for (int input = 0; input < layer.inputs; ++input) {
        padded[layer.weights + (1 + input) * layer.width + output] = *next++;
      }
    }
    std::copy_n(next, layer.outputs, padded + layer.weights);
    next += layer.outputs;
  }
}

}  // namespace losskit::select::resident
