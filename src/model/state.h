// Reads, writes and restores the state of a module.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "losskit/mlp.h"
#include "model/architecture.h"
#include "model/scaling.h"

namespace losskit {

Architecture architecture_of(const MlpImpl& model);

void set_scaling(const MlpImpl& model, const Scaling& features, const Scaling& targets);

/// Those that require grad, each once. Throws c10::ValueError if there is none.
std::vector<at::Tensor> trainable_parameters(const torch::nn::Module& module);

/// Tensors as one vector of doubles, and back.
std::vector<double> flatten(const std::vector<at::Tensor>& tensors);
void unflatten(std::span<const double> values, const std::vector<at::Tensor>& tensors);

/// A copy of some tensors' values that can be put back.
class Snapshot {
 public:
  explicit Snapshot(std::vector<at::Tensor> tensors, const std::vector<at::Tensor>& more = {});

  void update() const;
  void restore() const;

 private:
  std::vector<at::Tensor> tensors_;
  std::vector<at::Tensor> copies_;
};

/// Which of a module and its descendants are in training mode.
class Modes {
 public:
  explicit Modes(torch::nn::Module& module);

  void restore() const;
  /// A child in eval mode under a parent in training mode was frozen on purpose, and stays so.
  void train() const;

 private:
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;
};

}  // namespace losskit
