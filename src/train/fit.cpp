#include "losskit/fit.h"

#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>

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
#include "train/task.h"

namespace losskit {
namespace {

using train::Task;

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
  Task task = make_task(*model, features, targets, options);
  settle_scaling(*model, task, options);
  return planner(*model, task, options);
}

FitResult train::fit_planned(const Mlp& model, const at::Tensor& features,
                             const at::Tensor& targets, const FitOptions& options,
                             const Planner& planner) {
  const Optimizer optimizer = train::check_options(options);
  Task task = make_task(*model, features, targets, options);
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
        [&](const at::Tensor& x) { return mlp.scale_inputs(x); },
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
        repeats ? run_stages(mlp, recipe.stages, task, refit, run) : run(task, optimizer, refit),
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
    const Task task = train::make_task(features, targets, output, sample.size(1), options);
    const auto learner = train::make_autograd_learner(module, functions, task, options.seed);
    return complete(train::run_epochs(*learner, task, optimizer, options), task.loss, task,
                    functions, like.device());
  });
}

}  // namespace losskit
