#include "model/architecture.h"

#include <cmath>
#include <numeric>

#include "formula/message.h"

namespace losskit {
namespace {

constexpr std::size_t kMostHiddenLayers = 1000;
constexpr double kMostParameters = 1e9;

/// Each unit gets a random direction, a length that tiles the inputs' range, and a random place.
void spread_units(std::span<double> weights, std::span<double> biases, Random& random) {
  // Nguyen and Widrow assume inputs in ±1; standardised uniform ones lie in ±√3.
  const std::size_t inputs = weights.size() / biases.size();
  const double length =
      0.7 * std::pow(static_cast<double>(biases.size()), 1 / static_cast<double>(inputs));
  for (std::size_t unit = 0; unit < biases.size(); ++unit) {
    const std::span<double> row = weights.subspan(unit * inputs, inputs);
    const double norm = std::sqrt(3 * std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (double& weight : row) {
      weight *= length / norm;
    }
    biases[unit] = random.within(length);
  }
}

}  // namespace

Architecture::Architecture(std::int64_t features, std::span<const std::int64_t> hidden,
                           std::int64_t outputs, Activation hidden_activation,
                           Output output_activation)
    : activation(hidden_activation), output(output_activation) {
  LOSSKIT_CHECK_VALUE(features >= 1, "features must be at least 1, but is {}", features);
  LOSSKIT_CHECK_VALUE(outputs >= 1, "outputs must be at least 1, but is {}", outputs);
  LOSSKIT_CHECK_VALUE(output != Output::softmax || outputs >= 2,
                      "a softmax needs an output per class, but outputs is 1; use a sigmoid or "
                      "tanh output for two classes, or a linear one for regression");
  LOSSKIT_CHECK_VALUE(hidden.size() <= kMostHiddenLayers,
                      "hidden may have at most {} layers, but has {}", kMostHiddenLayers,
                      hidden.size());
  widths.push_back(features);
  for (const std::int64_t width : hidden) {
    LOSSKIT_CHECK_VALUE(width >= 1, "each width in hidden must be at least 1, but one is {}",
                        width);
    widths.push_back(width);
  }
  widths.push_back(outputs);

  double count = 0;  // cannot overflow
  for (std::size_t layer = 0; layer < layers(); ++layer) {
    count += (static_cast<double>(widths[layer]) + 1) * static_cast<double>(widths[layer + 1]);
  }
  LOSSKIT_CHECK_VALUE(count <= kMostParameters,
                      "the network would have {} parameters; the limit is {}", count,
                      kMostParameters);
}

std::int64_t Architecture::parameter_count() const {
  std::int64_t count = 0;
  for (std::size_t layer = 0; layer < layers(); ++layer) {
    count += (widths[layer] + 1) * widths[layer + 1];
  }
  return count;
}

std::vector<double> initial_parameters(const Architecture& architecture, Initialization scheme,
                                       Random& random) {
  constexpr double kSmallRange = 0.1;
  const bool rectifies =
      architecture.activation == Activation::relu || architecture.activation == Activation::gelu;
  std::vector<double> parameters(architecture.parameter_count());
  std::span<double> rest = parameters;
  for (std::size_t layer = 0; layer < architecture.layers(); ++layer) {
    const std::int64_t inputs = architecture.widths[layer];
    const std::int64_t outputs = architecture.widths[layer + 1];
    const std::span<double> weights = rest.first(inputs * outputs);
    const std::span<double> biases = rest.subspan(weights.size(), outputs);
    rest = rest.subspan(weights.size() + biases.size());

    const bool hidden = layer + 1 < architecture.layers();
    const auto fan = static_cast<double>(hidden && rectifies ? inputs : inputs + outputs);
    // A sigmoid has a quarter of tanh's slope.
    const double gain =
        hidden && layer > 0 && architecture.activation == Activation::sigmoid ? 4 : 1;
    const double range = scheme == Initialization::small ? kSmallRange : gain * std::sqrt(6 / fan);
    for (double& weight : weights) {
      weight = random.within(range);
    }
    for (double& bias : biases) {
      bias = random.within(kSmallRange);
    }
    if (scheme == Initialization::nguyen_widrow && hidden && layer == 0) {
      spread_units(weights, biases, random);
    }
  }
  return parameters;
}

}  // namespace losskit
