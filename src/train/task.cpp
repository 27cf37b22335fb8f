#include "train/task.h"

#include <array>

#include "model/checks.h"
#include "model/encoding.h"
#include "train/data.h"
#include "train/sample_weights.h"
#include "train/stages.h"

namespace losskit::train {
namespace {

void fit_scaling(const MlpImpl& model, const Examples& training, bool robust_targets) {
  const auto fit_columns = [&](const at::Tensor& data, bool robust, const at::Tensor& mean,
                               const at::Tensor& scale) {
    const at::Tensor matrix = as_matrix(data);
    const MatrixView view = view_of(matrix);
    const Scaling scaling =
        robust ? Scaling::robust(view, training.rows) : Scaling(view, training.rows);
    unflatten(scaling.mean, {mean});
    unflatten(scaling.scale, {scale});
  };
  fit_columns(training.features, false, model.feature_mean, model.feature_scale);
  if (!model.is_classifier()) {
    fit_columns(training.targets, robust_targets, model.target_mean, model.target_scale);
  }
  model.has_scaling.fill_(true);
}

}  // namespace

Task make_task(const at::Tensor& features, const at::Tensor& targets, Output output,
               std::int64_t outputs, const FitOptions& options, bool allow_missing) {
  const bool classifies = output != Output::linear;
  const std::string usual_loss = classifies ? "ce" : "mse";
  const bool is_named = !options.loss.empty() && options.loss != kAutomaticLoss;
  Task task{.training = {features, as_targets(targets, output, outputs, "targets"),
                         all_rows(features.size(0))},
            .validation = {},
            .output = output,
            .outputs = outputs,
            .loss = {is_named ? options.loss : usual_loss, output, outputs},
            .target_scaling = Scaling(outputs),
            .weight_decay = options.weight_decay.value_or(0)};
  if (classifies) {
    check_several_classes(task.training.targets);
  }

  if (options.validation_features.defined() || options.validation_targets.defined()) {
    TORCH_CHECK_VALUE(options.validation_fraction == 0,
                      "fit: give validation_fraction or validation rows, not both");
    const at::Tensor& rows = options.validation_features;
    check_rows(rows, options.validation_targets, "validation_", allow_missing);
    TORCH_CHECK_VALUE(rows.sizes().slice(1) == features.sizes().slice(1),
                      "validation_features has shape ", rows.sizes(), " but features has ",
                      features.sizes());
    task.validation = {
        rows, as_targets(options.validation_targets, output, outputs, "validation_targets"),
        all_rows(rows.size(0))};
  } else if (options.validation_fraction > 0) {
    TORCH_CHECK_VALUE(features.size(0) >= 2, "fit: validation_fraction needs at least 2 rows");
    const Splitter splitter(features.size(0),
                            span_of(classifies ? task.training.targets : at::Tensor()), {});
    Random random(options.seed);
    auto parts = splitter.split(std::array{options.validation_fraction}, random);
    task.validation = {features, task.training.targets, std::move(parts[0])};
    task.training.rows = std::move(parts[1]);
  }
  weigh_rows(task, options.sample_weight, asks_for_search(options));
  return task;
}

Task make_task(const MlpImpl& model, const at::Tensor& features, const at::Tensor& targets,
               const FitOptions& options) {
  const MlpOptions& shape = model.options();
  check_rows(features, targets, "", shape.fill_missing);
  check_width(features, shape.features);
  TORCH_CHECK_VALUE(options.output.value_or(shape.output) == shape.output,
                    "fit: an Mlp has its own output; leave out FitOptions::output");
  Task task =
      make_task(features, targets, shape.output, shape.outputs, options, shape.fill_missing);
  const Encoding encoding(shape.features, shape.categories);
  task.training.features = encoding.apply(features);
  if (at::Tensor& held = task.validation.features; held.defined()) {
    held = held.is_same(features) ? task.training.features : encoding.apply(held);
  }
  return task;
}

void settle_scaling(const MlpImpl& model, Task& task, const FitOptions& options) {
  if (!model.has_scaling.item<bool>()) {
    const bool wants_mean =
        options.loss != kAutomaticLoss && task.loss.asked.loss->is_least_squares;
    fit_scaling(model, task.training, options.auto_scale && !wants_mean);
  }
  if (!model.is_classifier()) {
    task.target_scaling = {flatten({model.target_mean}), flatten({model.target_scale})};
  }
}

}  // namespace losskit::train
