// A multilayer perceptron that takes raw features: it carries its own scaling and names.
#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "losskit/api.h"
#include "losskit/network.h"

namespace losskit {

struct MlpOptions {
  std::int64_t features = 0;
  /// The width of each hidden layer. With none, the model is linear.
  std::vector<std::int64_t> hidden{};
  /// One per class or regression target; two classes may share one sigmoid or tanh output.
  std::int64_t outputs = 0;
  Activation activation = Activation::tanh;
  /// Output::linear makes a regressor, the others a classifier.
  Output output = Output::softmax;
  Initialization initialization = Initialization::scaled;
  /// Of the initial weights. Without it they follow torch::manual_seed.
  std::optional<std::uint64_t> seed{};
  /// By default "x0", "x1", ...
  std::vector<std::string> feature_names{};
  /// By default "0", "1", ...; a regressor has none.
  std::vector<std::string> class_names{};
  Categories categories{};
  /// Takes NaN for a missing value, and fills in the mean of the training rows.
  bool fill_missing = false;
};

/// Methods take raw features [N, features], and refuse another width, infinity and, unless they
/// fill it in, NaN.
class LOSSKIT_API MlpImpl : public torch::nn::Cloneable<MlpImpl> {
 public:
  explicit MlpImpl(MlpOptions options);

  /// Class probabilities [N, classes], or regression values [N, outputs] in the target's units.
  [[nodiscard]] at::Tensor forward(const at::Tensor& features) const;
  /// Class indices [N]; for a regressor, the same as `forward`.
  [[nodiscard]] at::Tensor predict(const at::Tensor& features) const;
  /// The last layer before its activation, [N, outputs], as classification_loss takes it.
  [[nodiscard]] at::Tensor logits(const at::Tensor& features) const;

  /// The first half of `logits`: checks and standardises features.
  [[nodiscard]] at::Tensor standardize(const at::Tensor& features) const;
  /// The arithmetic of `standardize`, for inputs in which each category has its own column.
  [[nodiscard]] at::Tensor scale_inputs(const at::Tensor& inputs) const;
  /// The second half of `logits`.
  [[nodiscard]] at::Tensor apply_layers(at::Tensor standardized) const;

  [[nodiscard]] const MlpOptions& options() const { return options_; }
  [[nodiscard]] bool is_classifier() const { return options_.output != Output::linear; }

  /// A change of type leaves the scaling in float64.
  void to(at::Device device, at::ScalarType type, bool non_blocking = false) override;
  void to(at::ScalarType type, bool non_blocking = false) override;
  using Module::to;

  void reset() override;
  void pretty_print(std::ostream& stream) const override;

  std::vector<at::Tensor> weights;  ///< [outputs, inputs] for each layer
  std::vector<at::Tensor> biases;

  /// The first `fit` sets these buffers from its training rows; later ones keep them.
  at::Tensor feature_mean, feature_scale, target_mean, target_scale;
  at::Tensor has_scaling;  ///< 0-d; set it to true if you fill in the scaling yourself

 private:
  MlpOptions options_;
};

class Mlp : public torch::nn::ModuleHolder<MlpImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  explicit Mlp(MlpOptions options) : ModuleHolder(std::make_shared<MlpImpl>(std::move(options))) {}
};

}  // namespace losskit
