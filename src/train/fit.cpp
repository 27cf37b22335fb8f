#include "train/fit.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/own_generators.h"
#include "formula/message.h"
#include "losskit/formula/l1.h"
#include "model/state.h"
#include "train/descent.h"

namespace losskit {
namespace train {
namespace {

/// Keeps the weights of the best epoch. A classifier is judged by its error first, because with
/// τ > 0 the loss follows the one worst row. A regressor is judged by its loss, which is as robust
/// as the user chose.
class EarlyStopping {
 public:
  EarlyStopping(engine::Engine& engine, const Schedule& schedule)
      : engine_(engine), yardstick_(engine.loss.descended) {
    if (schedule.moves_scale()) {  // then its values at different epochs cannot be compared
      yardstick_ = {formula::find_loss(formula::L1::name).find(yardstick_.loss->form)};
    }
    Epoch untrained;
    validate(untrained);
  }

  /// Fills in the epoch's validation figures.
  void validate(Epoch& epoch) {
    const double loss = engine_.mean_loss(kHeldOut, yardstick_);
    epoch.validation_loss = engine_.loss.reported(loss);
    epoch.validation_error = engine_.error(kHeldOut);
    const std::pair rank(engine_.loss.regresses() ? 0 : epoch.validation_error,
                         std::isnan(loss) ? HUGE_VAL : loss);
    if (rank < best_) {
      best_ = rank;
      best_epoch = last_progress = epoch.number;
      engine_.remember();
    }
    if (loss < lowest_loss_) {
      lowest_loss_ = loss;
      last_progress = epoch.number;
    }
  }

  std::int64_t best_epoch = 0;
  std::int64_t last_progress = 0;

 private:
  engine::Engine& engine_;
  formula::Spec yardstick_;
  std::pair<double, double> best_{HUGE_VAL, HUGE_VAL};
  double lowest_loss_ = HUGE_VAL;
};

/// Descends, while it keeps the history, stops early, and calls the user back.
FitResult train(engine::Engine& engine, torch::nn::Module& module, const Schedule& plan,
                const Setup& setup, double done_before) {
  using Clock = std::chrono::steady_clock;
  const FitOptions& options = setup.options;
  const Schedule schedule = plan.for_rows(setup.training.effective_size());
  const std::vector<double> initial = engine.parameter_vector();
  Trainee trainee(engine, setup.method, kProbe, initial);
  std::optional<EarlyStopping> stopping;
  if (setup.validation.size() > 0) {
    stopping.emplace(engine, schedule);
  }
  Descent descent;
  descent.start(trainee, schedule);
  LOSSKIT_CHECK_VALUE(trainee.can_descend(),
                      "fit: the loss or its gradient is not finite at the initial weights");

  FitResult result;
  const std::int64_t first_settled = schedule.settles_after(descent.widening()) + 1;
  Clock::time_point next_report = Clock::now() + kReportInterval;
  descent.descend(trainee, schedule, schedule.epochs(), [&](std::int64_t number, bool /*changed*/) {
    Epoch& epoch = result.history.emplace_back(number, engine.loss.reported(trainee.value()));
    if (stopping) {
      stopping->validate(epoch);
      if (options.patience > 0 &&
          number - std::max(stopping->last_progress, first_settled) >= options.patience) {
        result.stop_reason = StopReason::patience;
      }
    }
    if (options.on_progress && Clock::now() >= next_report) {
      options.on_progress(std::lerp(
          done_before, 1.0, static_cast<double>(number) / static_cast<double>(schedule.epochs())));
      next_report = Clock::now() + kReportInterval;
    }
    if (options.on_epoch) {
      engine.publish(module);
      result.stop_reason = options.on_epoch(epoch) ? result.stop_reason : StopReason::cancelled;
    }
    return result.stop_reason == StopReason::epochs;
  });
  if (stopping) {
    engine.recall();
  }
  result.best_epoch = stopping ? stopping->best_epoch : descent.done();

  // Rows are weighed by the loss as it was asked for, at the scale that suits the final residuals.
  const std::int64_t last = std::max<std::int64_t>(result.best_epoch - 1, 0);
  const Stage stage = schedule.stage_after(setup.is_tuned ? last : first_settled - 1,
                                           descent.widening(), [&] { return trainee.deviation(); });
  formula::Spec final_loss = engine.loss.asked;
  final_loss.values = schedule.moves_scale() ? stage.values : final_loss.values;
  result.loss = engine.loss.name();
  result.weight_decay = stage.weight_decay;
  result.row_weights = row_weights(engine, setup.all, final_loss);
  engine.publish(module);
  if (options.on_progress) {
    options.on_progress(1);
  }
  return result;
}

/// Shifts a trained regressor as Recipe::cut_offs asks, and returns FitResult::set_aside.
std::vector<double> settle_means(engine::Engine& engine, const at::Tensor& biases,
                                 const std::vector<double>& cut_offs) {
  const data::Dataset& rows = engine.task.sets[engine::kTraining];
  const std::vector<float> flat = residuals_on(engine, engine::kTraining);
  const at::Tensor scale = at::tensor(engine.task.coding.targets.scale, at::kDouble);
  const at::Tensor residuals = (at::tensor(flat, at::kDouble).view({rows.size(), -1}) * scale).t();
  const auto mean_of = [weights = rows.gather(rows.weights)](const at::Tensor& x) {
    return data::weighted_mean(x.to(at::kDouble), weights);
  };
  at::Tensor left_out = mean_of(residuals);
  if (!cut_offs.empty() && biases.requires_grad()) {
    const at::Tensor is_kept = residuals.abs() <= at::tensor(cut_offs, at::kDouble).unsqueeze(1);
    const at::Tensor shift = (mean_of(residuals * is_kept) / mean_of(is_kept)).nan_to_num(0);
    biases.detach().add_((shift / scale).to(biases.options()));
    left_out -= shift;
  }
  return flatten({(left_out / mean_of(rows.gather(rows.targets).abs().t())).nan_to_num(0, 0, 0)});
}

}  // namespace

FitResult guarded(torch::nn::Module& module, const std::function<FitResult()>& train) {
  const Modes modes(module);
  const auto tidy_up = c10::make_scope_exit([&] {
    modes.restore();
    module.zero_grad();
  });
  const Snapshot original(module.parameters(), module.buffers());
  try {
    return train();
  } catch (...) {
    original.restore();
    throw;
  }
}

FitResult follow(const Recipe& recipe, const Setup& setup, double done) {
  MlpImpl& model = *recipe.model.ptr();
  set_scaling(model, recipe.coding.features, recipe.coding.targets);
  const engine::Task task(recipe.coding, sets_of(setup.training, setup.validation));
  const auto engine =
      make_engine(engine::chooses_fused(model, setup.options, setup.rows_per_step()), model, task,
                  recipe.loss, flatten(trainable_parameters(model)));
  FitResult result = train(*engine, model, recipe.schedule, setup, done);
  if (recipe.loss.regresses()) {
    result.set_aside =
        settle_means(*engine, model.biases.back(),
                     result.best_epoch > 0 ? recipe.cut_offs : std::vector<double>());
  } else if (result.best_epoch > recipe.schedule.settles_after(1) &&
             model.weights.back().requires_grad() && model.biases.back().requires_grad()) {
    // The factor suits the last round's weights, not earlier ones that validation has kept.
    model.weights.back().detach().mul_(recipe.sharpening);
    model.biases.back().detach().mul_(recipe.sharpening);
  }
  return result;
}

}  // namespace train

FitResult fit(torch::nn::Module& module, const std::function<at::Tensor(const at::Tensor&)>& logits,
              const at::Tensor& features, const at::Tensor& targets, const FitOptions& options) {
  LOSSKIT_CHECK_VALUE(!engine::demands_fused(options),
                      "fit: levenberg_marquardt and Engine::fused need a losskit::Mlp");
  LOSSKIT_CHECK_VALUE(options.loss != train::kAutomaticLoss && !options.tune.value_or(false),
                      "fit: the loss auto and tune need a losskit::Mlp");
  const bool classifies = data::holds_classes(targets, options.output);
  const train::Setup setup(features, targets,
                           {classifies ? data::Targets::class_indices : data::Targets::values},
                           options, /*tunes=*/false, /*chooses=*/false);
  const at::Tensor like = trainable_parameters(module).front();
  const engine::ModuleFunctions functions{
      // Integer features may be an embedding's indices, and stay as they are.
      [&](const at::Tensor& x) { return x.is_floating_point() ? x.to(like.scalar_type()) : x; },
      [&](const at::Tensor& x) {
        const at::Tensor result = logits(x);
        return result.dim() == 1 ? result.unsqueeze(1) : result;
      }};

  return train::guarded(module, [&] {
    const Modes modes(module);
    module.eval();
    const at::Tensor some = features.slice(0, 0, 2).to(like.device());
    at::Tensor sample;
    engine::OwnGenerators(0).serve([&] { sample = functions.logits(functions.prepare(some)); });
    modes.restore();
    LOSSKIT_CHECK_VALUE(sample.dim() == 2 && sample.size(0) == some.size(0),
                        "fit: the model must give logits [N, outputs], but for {} rows it gave {}",
                        some.size(0), sample.sizes());
    const std::int64_t outputs = sample.size(1);
    setup.check_outputs(outputs);
    const std::string_view spec =
        options.loss.empty() ? train::usual_loss(classifies) : options.loss;
    const Output for_labels =
        formula::parse_spec(spec).output.value_or(outputs == 1 ? Output::sigmoid : Output::softmax);
    const engine::TrainingLoss loss(
        spec, {options.output.value_or(classifies ? for_labels : Output::linear), outputs});
    const engine::Task task({loss.layer, Scaling(0), Scaling(outputs)},
                            train::sets_of(setup.training, setup.validation));
    const auto engine = make_autograd_engine(module, functions, task, loss, options.seed);
    return train::train(*engine, module, setup.schedule_for(loss), setup, 0);
  });
}

}  // namespace losskit
