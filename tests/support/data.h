// Small data sets for the training tests.
#pragma once

#include "../../examples/labelled_table.h"
#include "support/checks.h"

namespace losskit::test {

inline const LabelledTable& thyroid() {
  static const LabelledTable table =
      read_labelled_table(LOSSKIT_SOURCE_DIR "/examples/data/new_thyroid.csv");
  return table;
}

inline Mlp thyroid_model(Output output = Output::tanh) {
  return Mlp({.features = 5, .hidden = {4}, .outputs = 3, .output = output, .seed = 1});
}

inline double error_rate(const Tensor& predicted, const Tensor& labels) {
  return number(predicted.ne(labels).to(torch::kDouble).mean());
}

inline double thyroid_error(const Mlp& model) {
  return error_rate(model->predict(thyroid().features), thyroid().labels);
}

/// A smooth curve in units far from 1.
struct Curve {
  Tensor x = 500 + 100 * torch::linspace(-2, 2, 201, torch::kDouble).unsqueeze(1);
  Tensor y = 3000 + 40 * ((x - 500) / 70).sin();

  static Mlp model() {
    return Mlp({.features = 1, .hidden = {8}, .outputs = 1, .output = Output::linear, .seed = 1});
  }
  [[nodiscard]] double rmse(const Mlp& fitted) const {
    return number((fitted->forward(x) - y).square().mean().sqrt());
  }
};

inline Tensor weights_of(const torch::nn::Module& module) {
  return torch::nn::utils::parameters_to_vector(module.parameters()).detach();
}

}  // namespace losskit::test
