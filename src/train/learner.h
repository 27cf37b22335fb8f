// A model bound to its data, as the training loop sees it. There is one kind per engine.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "losskit/mlp.h"
#include "model/architecture.h"
#include "model/scaling.h"
#include "train/objective.h"
#include "train/score.h"
#include "train/split.h"
#include "train/training_loss.h"

namespace losskit::train {

/// Some rows of checked data. Targets are labels [N] or regression targets [N, outputs].
struct Examples {
  at::Tensor features{};
  at::Tensor targets{};
  Rows rows{};
  at::Tensor weights{};  // float32 [N], or undefined if all are 1
};

struct Task {
  Examples training;
  Examples validation;  // may have no rows
  Output output;
  std::int64_t outputs;
  TrainingLoss loss;
  Scaling target_scaling;
  double weight_decay = 0;
};

/// Some of a task's targets as its loss takes them, [N, outputs], on the CPU.
at::Tensor code_targets(const Task& task, const at::Tensor& targets, at::ScalarType type);

class Learner {
 public:
  virtual ~Learner() = default;

  /// The loss on all training rows. Evaluating it loads the parameters.
  virtual Objective& objective() = 0;
  /// Draws the model's random numbers, such as dropout's, afresh for the objective. Returns whether
  /// that changes the objective.
  virtual bool resample() { return false; }
  [[nodiscard]] virtual std::vector<double> parameter_vector() const = 0;
  virtual void load(std::span<const double> parameters) = 0;

  /// What torch::optim is to update.
  [[nodiscard]] virtual std::vector<at::Tensor> parameters() const = 0;
  /// The rest of the model's state, such as running statistics.
  [[nodiscard]] virtual std::vector<at::Tensor> buffers() const { return {}; }
  /// Sets the gradients of `parameters()` from these places among the training rows, and returns
  /// the loss.
  virtual double backward(std::span<const std::int64_t> batch) = 0;

  /// Replaces the loss that is descended by one of the same kind of terms.
  virtual void set_loss(const formula::Spec& spec) = 0;
  /// Of a regressor, in standardised units, at these places among the training rows.
  virtual std::vector<float> residuals(std::span<const std::int64_t> places) = 0;

  virtual Score validate() = 0;
  /// Leaves the user's model ready to predict with the current parameters.
  virtual void publish() = 0;
};

struct ModuleFunctions {
  /// Applied once to the features.
  std::function<at::Tensor(const at::Tensor&)> prepare;
  std::function<at::Tensor(const at::Tensor&)> logits;
};

std::unique_ptr<Learner> make_autograd_learner(torch::nn::Module& module, ModuleFunctions functions,
                                               const Task& task, std::uint64_t seed);

std::unique_ptr<Learner> make_fused_learner(MlpImpl& model, const Task& task);

Architecture architecture_of(const MlpImpl& model);

/// Tensors as one vector of doubles, and back.
std::vector<double> flatten(const std::vector<at::Tensor>& tensors);
void unflatten(std::span<const double> values, const std::vector<at::Tensor>& tensors);

}  // namespace losskit::train
