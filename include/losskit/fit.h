// The training loop. docs/training.md explains the choices.
#pragma once

#include <torch/nn/module.h>
#include <torch/optim/optimizer.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "losskit/api.h"
#include "losskit/mlp.h"
#include "losskit/network.h"
#include "losskit/optimizer.h"

namespace losskit {

/// The state after an epoch. Losses are shifted, so that a perfect fit has 0.
struct Epoch {
  std::int64_t number = 0;  ///< from 1
  double training_loss = 0;
  /// NaN without validation rows.
  double validation_loss = std::numeric_limits<double>::quiet_NaN();
  /// The fraction misclassified, or the root mean square error in the target's units.
  double validation_error = std::numeric_limits<double>::quiet_NaN();
};

enum class Engine : std::uint8_t {
  automatic,  ///< whichever is faster
  autograd,
  fused,  ///< for a float32 Mlp on the CPU
};

struct FitOptions {
  /// A loss spec such as "exp:tau=2", or for an Mlp "auto", which chooses one by cross-validation.
  /// By default `fit_mlp` takes "auto", and `fit` "ce" for classes and "mse" for regression.
  std::string loss{};
  std::int64_t epochs = 500;
  Optimizer optimizer = Optimizer::automatic;
  /// Lets a loss that is flat far from 0 start wide, and narrows it over the first half of the
  /// epochs, 250 at most.
  bool narrow_gradually = true;
  /// For regression: `c`, `delta` or `scale` counts robust deviations of the current residuals, and
  /// an Mlp scales its targets by median and MAD unless the loss is mse or l2.
  bool auto_scale = true;
  /// Adds half this times the sum of the squared weights, but not biases, to the mean loss.
  std::optional<double> weight_decay{};
  /// For each row, 0 or more. Only their ratios matter.
  at::Tensor sample_weight{};
  /// Empty, or for each class a further factor on its rows' weights.
  std::vector<double> class_weight{};
  /// Scales the weights so that each class has the same total.
  bool balance_classes = false;
  /// Integers [N]. Rows with the same value stay on one side of every fold and validation split.
  at::Tensor groups{};
  /// For an Mlp: cross-validation chooses the number of epochs, up to `epochs`, and the weight
  /// decay unless it is given. It is on by default in `fit_mlp`, and in `fit` with the loss "auto".
  std::optional<bool> tune{};

  /// For mini-batches. By default 200 rows and Adam's rate of 0.001.
  std::optional<std::int64_t> batch_size{};
  std::optional<double> learning_rate{};
  /// Mini-batches with any torch::optim optimiser, which this builds from the model's parameters.
  /// Tuning calls it for each round of each network.
  std::function<std::unique_ptr<torch::optim::Optimizer>(std::vector<at::Tensor>)> make_optimizer{};

  /// Either holds out this fraction of the rows, stratified by class, or gives rows of its own.
  /// With validation, `fit` ends with the weights of the best epoch.
  double validation_fraction = 0;
  at::Tensor validation_features{};
  at::Tensor validation_targets{};
  /// Stops after this many epochs in which validation has not improved; 0 never stops. They count
  /// once the loss has narrowed or, with tuning, in the last round.
  std::int64_t patience = 50;

  /// Of the validation split, the batches and the model's own random numbers, such as dropout's.
  std::uint64_t seed = 0;
  /// Called after each epoch, with the model in eval mode. Returning false cancels; the model keeps
  /// what it has learnt.
  std::function<bool(const Epoch&)> on_epoch{};
  /// Called with the fraction done: about 20 times a second, and at the end. It costs less than
  /// `on_epoch`. To cancel, throw.
  std::function<void(double)> on_progress{};

  /// The activation to apply to the logits of a module other than Mlp. By default linear for
  /// floating-point targets, and for labels softmax, or a sigmoid if there is one output.
  std::optional<Output> output{};
  Engine engine = Engine::automatic;
};

enum class StopReason : std::uint8_t { epochs, patience, cancelled };

/// How a loss did in cross-validation, at its best weight decay.
struct LossCandidate {
  std::string loss;
  double weight_decay = 0;
  double score = 0;  ///< what the candidates are ranked by; lower is better
  /// On all held-out rows: the fraction misclassified, or the root mean square error.
  double error = 0;
  /// The same without the regression targets that were taken for errors.
  double trimmed_error = 0;
};

struct FitResult {
  std::vector<Epoch> history;
  /// The epoch whose weights the model now has; 0 if those it came with validated best.
  std::int64_t best_epoch = 0;
  StopReason stop_reason = StopReason::epochs;

  /// The loss that was trained with, and the weight decay. Given to `fit_mlp`, the spec trains the
  /// same objective, so it names the output if that is not the loss's usual one.
  std::string loss{};
  double weight_decay = 0;
  /// After a cross-validation: the chosen loss, then the runners-up.
  std::vector<LossCandidate> candidates{};
  /// On the same held-out rows, the error of always predicting the commonest class or the mean.
  double baseline_error = std::numeric_limits<double>::quiet_NaN();
  /// For each output of an Mlp that regresses: the share of the training targets' sum that its
  /// predictions leave out. The sum is that of their magnitudes.
  std::vector<double> set_aside{};
  /// For each row of the features, from 0 to 1: how much the loss heeds it at the end, relative to
  /// a row that is fitted perfectly. Rows near 0 were treated as outliers.
  at::Tensor row_weights{};
};

/// Trains on raw features [N, features], and either class indices [N] or regression targets [N] or
/// [N, outputs]. If it throws, the model is as it was.
LOSSKIT_API FitResult fit(const Mlp& model, const at::Tensor& features, const at::Tensor& targets,
                          const FitOptions& options = {});

/// What `fit_mlp` cannot tell from the data, as in MlpOptions.
struct ModelOptions {
  /// By default one layer of 32, 64 or 128 units, by the number of rows.
  std::optional<std::vector<std::int64_t>> hidden{};
  /// By default tanh, or ReLU if tuning finds that clearly better.
  std::optional<Activation> activation{};
  /// By default linear for floating-point targets, and for labels the one that suits the loss.
  std::optional<Output> output{};
  Initialization initialization = Initialization::scaled;
  std::vector<std::string> feature_names{};
  std::vector<std::string> class_names{};
  Categories categories{};
  bool fill_missing = false;
};

struct FittedMlp {
  Mlp model;
  FitResult result;
};

/// Makes an Mlp for the data, with initial weights from FitOptions::seed, and trains it. The
/// model is on the CPU, also if it has trained on the features' GPU.
LOSSKIT_API FittedMlp fit_mlp(const at::Tensor& features, const at::Tensor& targets,
                              const ModelOptions& shape = {}, const FitOptions& options = {});

/// Trains any module on features [N, ...] as they are. `logits` runs it, up to but without the
/// output activation, and gives [N, outputs].
LOSSKIT_API FitResult fit(torch::nn::Module& module,
                          const std::function<at::Tensor(const at::Tensor&)>& logits,
                          const at::Tensor& features, const at::Tensor& targets,
                          const FitOptions& options = {});

/// The same, for a holder or a shared_ptr of a module whose `forward` gives the logits.
template <class Holder>
  requires requires(Holder holder, at::Tensor x) { holder->forward(x); }
FitResult fit(Holder module, const at::Tensor& features, const at::Tensor& targets,
              const FitOptions& options = {}) {
  if constexpr (std::is_convertible_v<decltype(*module), const MlpImpl&>) {
    return fit(Mlp(std::static_pointer_cast<MlpImpl>(module->shared_from_this())), features,
               targets, options);
  } else {
    const auto logits = [&](const at::Tensor& x) -> at::Tensor { return module->forward(x); };
    return fit(*module, logits, features, targets, options);
  }
}

}  // namespace losskit
