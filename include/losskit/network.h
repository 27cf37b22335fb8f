// The choices that describe a multilayer perceptron.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace losskit {

/// Empty, or for each feature its categories: none for a number, and for text the names that the
/// codes 0, 1, ... in its column stand for.
using Categories = std::vector<std::vector<std::string>>;

enum class Activation : std::uint8_t { tanh, sigmoid, relu, gelu };

/// The activation of a network's last layer, which also fixes how targets are coded.
enum class Output : std::uint8_t {
  softmax,  ///< classes, coded 0 and 1, with an output each
  sigmoid,  ///< classes, coded 0 and 1; two classes may share one output
  tanh,     ///< classes, coded -1 and +1; two classes may share one output
  linear,   ///< regression
};

enum class Initialization : std::uint8_t {
  /// Glorot's uniform range, or He's before a ReLU or GELU. It suits any depth.
  scaled,
  /// Uniform in ±0.1, which reproduces Silva et al. Too small for deep networks.
  small,
  /// Spreads the first layer's units over the inputs' range. It suits curve fitting.
  nguyen_widrow,
};

}  // namespace losskit
