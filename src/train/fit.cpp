#include "losskit/fit.h"

#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "model/checks.h"
#include "train/data.h"
#include "train/epochs.h"
#include "train/fused/network.h"
#include "train/learner.h"
#include "train/loop.h"
#include "train/modes.h"
#include "train/progress.h"
#include "train/row_weights.h"
#include "train/snapshot.h"
#include "train/stages.h"

namespace losskit {
namespace {

using train::Examples;
using train::Task;

Task make_task(const at::Tensor& features, const at::Tensor& targets, Output output,
               std::int64_t outputs, const FitOptions& options) {
  const bool classifies = output != Output::linear;
  const bool is_named = !options.loss.empty() && options.loss != train::kAutomaticLoss;
  Task task{.training = {features, train::as_targets(targets, output, outputs, "targets"),
                         train::all_rows(features.size(0))},
            .validation = {},
            .output = output,
            .outputs = outputs,
            .loss = {is_named     ? options.loss
                     : classifies ? "ce"
                                  : "mse",
                     output, outputs},
            .target_scaling = Scaling(outputs),
            .weight_decay = options.weight_decay.value_or(0)};
  if (classifies) {
    train::check_several_classes(task.training.targets);
  }

  if (options.validation_features.defined() || options.validation_targets.defined()) {
    TORCH_CHECK_VALUE(options.validation_fraction == 0,
                      "fit: give validation_fraction or validation rows, not both");
    const at::Tensor& rows = options.validation_features;
    train::check_rows(rows, options.validation_targets, "validation_");
    TORCH_CHECK_VALUE(rows.sizes().slice(1) == features.sizes().slice(1),
                      "validation_features has shape ", rows.sizes(), " but features has ",
                      features.sizes());
    task.validation = {
        rows, train::as_targets(options.validation_targets, output, outputs, "validation_targets"),
        train::all_rows(rows.size(0))};
  } else if (options.validation_fraction > 0) {
    TORCH_CHECK_VALUE(features.size(0) >= 2, "fit: validation_fraction needs at least 2 rows");
    const train::Splitter splitter(
        features.size(0), train::span_of(classifies ? task.training.targets : at::Tensor()), {});
    Random random(options.seed);
    auto parts = splitter.split(std::array{options.validation_fraction}, random);
    task.validation = {features, task.training.targets, std::move(parts[0])};
    task.training.rows = std::move(parts[1]);
  }
  return task;
}

/// Runs `train`. Afterwards the module has its modes back and no gradients, and if `train` threw,
/// its old values too.
template <class Train>
FitResult guarded(torch::nn::Module& module, Train train) {
  TORCH_CHECK(!c10::InferenceMode::is_enabled(), "fit cannot train in inference mode");
  const train::Modes modes(module);
  const auto tidy_up = c10::make_scope_exit([&] {
    modes.restore();
    module.zero_grad();
  });
  const train::Snapshot original(module.parameters(), module.buffers());
  try {
    return train();
  } catch (...) {
    original.restore();
    throw;
  }
}

void fit_scaling(const MlpImpl& model, const Examples& training, bool robust_targets) {
  const auto fit_columns = [&](const at::Tensor& data, bool robust, const at::Tensor& mean,
                               const at::Tensor& scale) {
    const at::Tensor matrix = train::as_matrix(data);
    const MatrixView view = train::view_of(matrix);
    const Scaling scaling =
        robust ? Scaling::robust(view, training.rows) : Scaling(view, training.rows);
    train::unflatten(scaling.mean, {mean});
    train::unflatten(scaling.scale, {scale});
  };
  fit_columns(training.features, false, model.feature_mean, model.feature_scale);
  if (!model.is_classifier()) {
    fit_columns(training.targets, robust_targets, model.target_mean, model.target_scale);
  }
  model.has_scaling.fill_(true);
}

void settle_scaling(const MlpImpl& model, Task& task, const FitOptions& options) {
  if (!model.has_scaling.item<bool>()) {
    const bool wants_mean = options.loss != train::kAutomaticLoss && task.loss.is_least_squares();
    fit_scaling(model, task.training, options.auto_scale && !wants_mean);
  }
  if (!model.is_classifier()) {
    task.target_scaling = {train::flatten({model.target_mean}),
                           train::flatten({model.target_scale})};
  }
}

using Trainer = std::function<train::Run(const Task&, Optimizer, const FitOptions&)>;

train::Run run_stages(const std::vector<train::Stage>& stages, Task& task,
                      const FitOptions& options, const Trainer& run) {
  train::Run whole;
  const auto count = static_cast<double>(stages.size());
  for (std::size_t i = 0; i < stages.size() && whole.result.stop_reason == StopReason::epochs;
       ++i) {
    task.loss = stages[i].loss;
    task.weight_decay = stages[i].weight_decay;
    FitOptions fixed = train::for_part(options, static_cast<double>(i) / count,
                                       static_cast<double>(i + 1) / count);
    fixed.epochs = stages[i].epochs;
    fixed.narrow_gradually = fixed.auto_scale = false;
    std::vector<Epoch>& history = whole.result.history;
    const auto renumbered = [earlier = std::ssize(history)](Epoch epoch) {
      epoch.number += earlier;
      return epoch;
    };
    if (options.on_epoch) {
      fixed.on_epoch = [&](const Epoch& epoch) { return options.on_epoch(renumbered(epoch)); };
    }
    const train::Run part = run(task, Optimizer::lbfgs, fixed);
    std::ranges::transform(part.result.history, std::back_inserter(history), renumbered);
    whole.result.best_epoch = std::ssize(history);
    whole.result.stop_reason = part.result.stop_reason;
    whole.final_loss = part.final_loss;
  }
  return whole;
}

FitResult complete(train::Run run, const train::TrainingLoss& loss, const Task& task,
                   const train::ModuleFunctions& functions, at::Device device) {
  run.result.loss = formula::format_spec(loss.asked);
  run.result.weight_decay = task.weight_decay;
  run.result.row_weights = train::row_weights(functions, task, run.final_loss, device);
  return std::move(run.result);
}

bool use_fused_engine(const MlpImpl& model, const FitOptions& options, std::int64_t rows_per_step) {
  const bool required =
      options.engine == Engine::fused || options.optimizer == Optimizer::levenberg_marquardt;
  // A user's optimiser gets the model's own parameters, which it may put in groups.
  const bool possible = options.engine != Engine::autograd && !options.make_optimizer &&
                        model.parameters().size() == 2 * model.weights.size() &&
                        std::ranges::all_of(model.parameters(), [](const at::Tensor& parameter) {
                          return parameter.is_cpu() && parameter.scalar_type() == at::kFloat &&
                                 parameter.requires_grad();
                        });
  TORCH_CHECK_VALUE(
      possible || !required,
      "fit: levenberg_marquardt and Engine::fused need a float32 Mlp on the CPU with "
      "no frozen or added parameter, and neither make_optimizer nor Engine::autograd");
  // The fused engine shares out rows, and BLAS also weights. So BLAS catches up sooner where there
  // are too few rows for the threads, and in any case once the weights leave the cache.
  const bool fills_threads = rows_per_step >= train::PackedRows::kTileRows * at::get_num_threads();
  const std::int64_t most_parameters = fills_threads ? 500'000 : 50'000;
  return required ||
         (possible && train::architecture_of(model).parameter_count() <= most_parameters);
}

}  // namespace

train::Recipe train::plan_only(const Mlp& model, const at::Tensor& features,
                               const at::Tensor& targets, const FitOptions& options,
                               const Planner& planner) {
  check_options(options);
  check_width(features, model->options().features);
  Task task =
      make_task(features, targets, model->options().output, model->options().outputs, options);
  settle_scaling(*model, task, options);
  return planner(*model, task, options);
}

FitResult train::fit_planned(const Mlp& model, const at::Tensor& features,
                             const at::Tensor& targets, const FitOptions& options,
                             const Planner& planner) {
  const Optimizer optimizer = train::check_options(options);
  train::check_rows(features, targets, "");
  const MlpOptions& shape = model->options();
  check_width(features, shape.features);
  TORCH_CHECK_VALUE(options.output.value_or(shape.output) == shape.output,
                    "fit: an Mlp has its own output; leave out FitOptions::output");
  Task task = make_task(features, targets, shape.output, shape.outputs, options);
  const std::int64_t rows = std::ssize(task.training.rows);
  const bool fused =
      use_fused_engine(*model, options,
                       optimizer == Optimizer::adam
                           ? std::min(rows, options.batch_size.value_or(train::kDefaultBatchSize))
                           : rows);
  if (optimizer == Optimizer::levenberg_marquardt) {
    train::FusedNetwork::check_least_squares(train::architecture_of(*model), task.loss);
  }

  const bool chooses = options.loss == kAutomaticLoss;
  TORCH_CHECK_VALUE(
      !chooses || optimizer != Optimizer::levenberg_marquardt || !model->is_classifier(),
      "fit: levenberg_marquardt cannot train every loss that auto may choose; use lbfgs");

  MlpImpl& mlp = *model.ptr();
  return guarded(mlp, [&] {
    settle_scaling(mlp, task, options);
    const train::ModuleFunctions functions{
        [&](const at::Tensor& x) { return mlp.standardize(x); },
        [&](const at::Tensor& x) { return mlp.apply_layers(x); }};
    const Trainer run = [&](const Task& each, Optimizer kind, const FitOptions& settings) {
      const auto learner = fused ? make_fused_learner(mlp, each)
                                 : make_autograd_learner(mlp, functions, each, options.seed);
      return run_epochs(*learner, each, kind, settings);
    };
    const at::Device device = mlp.weights.front().device();
    if (!asks_for_search(options)) {
      return complete(run(task, optimizer, options), task.loss, task, functions, device);
    }

    const Recipe recipe = planner(mlp, task, for_part(options, 0, kShareOfSearch));
    const FitOptions refit = for_part(options, kShareOfSearch, 1);
    // The search's own way of training is repeated, unless the user has asked for another.
    const bool repeats = options.optimizer == Optimizer::automatic &&
                         optimizer != Optimizer::adam && task.validation.rows.empty();
    task.loss = recipe.loss;
    task.weight_decay = recipe.stages.back().weight_decay;
    FitResult result = complete(
        repeats ? run_stages(recipe.stages, task, refit, run) : run(task, optimizer, refit),
        recipe.loss, task, functions, device);
    result.candidates = recipe.candidates;
    if (repeats && mlp.weights.back().requires_grad() && mlp.biases.back().requires_grad()) {
      mlp.weights.back().detach().mul_(recipe.sharpening);
      mlp.biases.back().detach().mul_(recipe.sharpening);
    }
    return result;
  });
}

FitResult fit(torch::nn::Module& module, const std::function<at::Tensor(const at::Tensor&)>& logits,
              const at::Tensor& features, const at::Tensor& targets, const FitOptions& options) {
  const Optimizer optimizer = train::check_options(options);
  TORCH_CHECK_VALUE(optimizer != Optimizer::levenberg_marquardt && options.engine != Engine::fused,
                    "fit: levenberg_marquardt and Engine::fused need a losskit::Mlp");
  TORCH_CHECK_VALUE(!train::asks_for_search(options),
                    "fit: the loss auto and tune need a losskit::Mlp");
  train::check_rows(features, targets, "");
  TORCH_CHECK_VALUE(!module.parameters().empty(), "fit: the model has no parameters");
  const at::Tensor like = module.parameters().front();
  const train::ModuleFunctions functions{
      // Integer features may be an embedding's indices, and stay as they are.
      [&](const at::Tensor& x) { return x.is_floating_point() ? x.to(like.scalar_type()) : x; },
      [&](const at::Tensor& x) {
        const at::Tensor result = logits(x);
        return result.dim() == 1 ? result.unsqueeze(1) : result;
      }};

  return guarded(module, [&] {
    const train::Modes modes(module);
    module.eval();
    const at::Tensor some = features.slice(0, 0, 2).to(like.device());
    const at::Tensor sample = functions.logits(functions.prepare(some));
    modes.restore();
    TORCH_CHECK_VALUE(sample.dim() == 2 && sample.size(0) == some.size(0),
                      "fit: the model must give logits [N, outputs], but for ", some.size(0),
                      " rows it gave ", sample.sizes());
    const Output for_labels = sample.size(1) == 1 ? Output::sigmoid : Output::softmax;
    const Output output =
        options.output.value_or(targets.is_floating_point() ? Output::linear : for_labels);
    const Task task = make_task(features, targets, output, sample.size(1), options);
    const auto learner = train::make_autograd_learner(module, functions, task, options.seed);
    return complete(train::run_epochs(*learner, task, optimizer, options), task.loss, task,
                    functions, like.device());
  });
}

}  // namespace losskit
