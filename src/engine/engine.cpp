// Decides which engine may train an Mlp, and makes it.
#include "engine/engine.h"

#include <algorithm>

#include "formula/message.h"
#include "model/state.h"
#include "optim/full_batch.h"

namespace losskit::engine {

bool chooses_fused(const MlpImpl& model, const FitOptions& options,
                   std::optional<std::int64_t> rows_per_step) {
  const std::vector<at::Tensor> parameters = model.parameters();
  const bool is_required = demands_fused(options);
  // A user's optimiser gets the model's own parameters, which it may put in groups.
  const bool is_allowed = options.engine != losskit::Engine::autograd && !options.make_optimizer;
  const bool is_plain = parameters.size() == 2 * model.weights.size() &&
                        std::ranges::all_of(parameters, &at::Tensor::requires_grad);
  const bool is_float_on_cpu = std::ranges::all_of(parameters, [](const at::Tensor& parameter) {
    return parameter.is_cpu() && parameter.scalar_type() == at::kFloat;
  });
  LOSSKIT_CHECK_VALUE(
      !is_required || (is_allowed && is_plain && is_float_on_cpu),
      "fit: levenberg_marquardt and Engine::fused need a float32 Mlp on the CPU with "
      "no frozen or added parameter, and neither make_optimizer nor Engine::autograd");
  if (is_required || !rows_per_step) {
    // A search keeps none of its networks, so float32 copies on the CPU will do.
    return is_allowed && is_plain;
  }
  // The fused engine shares out rows, and BLAS also weights, so BLAS catches up sooner on few rows.
  // The rule ignores the number of threads, so that the result does not depend on it.
  const bool has_many_rows = *rows_per_step >= 2 * cpu::kTileRows;
  return is_allowed && is_plain && is_float_on_cpu &&
         architecture_of(model).parameter_count() <=
             cpu::kMostCachedParameters / (has_many_rows ? 1 : 10);
}

void check_least_squares(const Architecture& architecture, const TrainingLoss& loss) {
  LOSSKIT_CHECK_VALUE(
      loss.descended.loss->family == formula::Family::residual,
      "levenberg_marquardt needs mse or an M-estimator, but the loss is {}; use lbfgs",
      loss.asked.loss->is_cross_entropy ? "a cross-entropy" : loss.asked.loss->name);
  LOSSKIT_CHECK_VALUE(
      architecture.parameter_count() <= optim::kMostLeastSquaresParameters,
      "levenberg_marquardt takes at most {} parameters, but the network has {}; use lbfgs",
      optim::kMostLeastSquaresParameters, architecture.parameter_count());
}

std::unique_ptr<Engine> make_engine(bool fused, MlpImpl& model, const Task& task,
                                    const TrainingLoss& loss, std::span<const double> parameters) {
  if (fused) {
    return make_fused_engine(architecture_of(model), task, loss, parameters);
  }
  set_scaling(model, task.coding.features, task.coding.targets);
  const at::Tensor& first = model.weights.front();
  auto engine =
      make_autograd_engine(model,
                           {[&model](const at::Tensor& x) { return model.scale_inputs(x); },
                            [&model](const at::Tensor& x) { return model.apply_layers(x); },
                            first.requires_grad() ? first.numel() : 0},
                           task, loss, 0);
  engine->load(parameters);
  return engine;
}

}  // namespace losskit::engine
