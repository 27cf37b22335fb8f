#include "train/setup.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/tensor.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formula/message.h"
#include "formula/names.h"

namespace losskit::train {
namespace {

void check_options(const FitOptions& options) {
  LOSSKIT_CHECK(!c10::InferenceMode::is_enabled(), "fit cannot train in inference mode");
  LOSSKIT_CHECK_VALUE(options.epochs >= 1, "fit: epochs must be at least 1, but is {}",
                      options.epochs);
  LOSSKIT_CHECK_VALUE(options.patience >= 0, "fit: patience must be 0 or more, but is {}",
                      options.patience);
  LOSSKIT_CHECK_VALUE(options.validation_fraction >= 0 && options.validation_fraction < 1,
                      "fit: validation_fraction must be at least 0 and below 1, but is {}",
                      options.validation_fraction);
  const double decay = options.weight_decay.value_or(0);
  LOSSKIT_CHECK_VALUE(decay >= 0 && std::isfinite(decay),
                      "fit: weight_decay must be 0 or more, but is {}", decay);
}

Method method_of(const FitOptions& options, bool is_tuned) {
  optim::MiniBatches::Options batches{.make = options.make_optimizer, .seed = options.seed};
  batches.size = options.batch_size.value_or(batches.size);
  batches.learning_rate = options.learning_rate.value_or(batches.learning_rate);
  LOSSKIT_CHECK_VALUE(batches.size >= 1, "fit: batch_size must be at least 1, but is {}",
                      batches.size);
  LOSSKIT_CHECK_VALUE(batches.learning_rate > 0 && std::isfinite(batches.learning_rate),
                      "fit: learning_rate must be positive, but is {}", batches.learning_rate);
  LOSSKIT_CHECK_VALUE(!options.make_optimizer ||
                          (options.optimizer == Optimizer::automatic && !options.learning_rate),
                      "fit: with make_optimizer, leave out optimizer and learning_rate");

  const bool takes_batches = options.batch_size || options.learning_rate || options.make_optimizer;
  if (options.optimizer == Optimizer::automatic) {
    const Optimizer full_batch = is_tuned ? Optimizer::lbfgs : Optimizer::adaptive;
    return {takes_batches ? Optimizer::adam : full_batch, batches};
  }
  LOSSKIT_CHECK_VALUE(options.optimizer == Optimizer::adam || !takes_batches,
                      "fit: the optimizer {} uses all rows and finds its own rate; leave out "
                      "batch_size and learning_rate",
                      name_of(options.optimizer));
  return {options.optimizer, batches};
}

}  // namespace

Setup::Setup(const at::Tensor& features, const at::Tensor& targets, const data::Format& format,
             const FitOptions& given, bool tunes, bool chooses)
    : options(given), is_tuned(tunes), chooses_loss(chooses), method(method_of(given, tunes)) {
  check_options(options);
  all = training = data::make_dataset(features, targets, format);
  if (all.has_labels()) {
    // Before anything takes memory for each class.
    constexpr std::int64_t kMostClassesWithFewRows = 1'000'000;
    data::count_classes(all, 0, kMostClassesWithFewRows);
  }
  data::set_groups(training, options.groups);
  const std::vector<double> class_factors = data::weigh_rows(
      training, {options.sample_weight, options.class_weight, options.balance_classes}, searches());

  const at::Tensor& held = options.validation_features;
  if (held.defined() || options.validation_targets.defined()) {
    LOSSKIT_CHECK_VALUE(options.validation_fraction == 0,
                        "fit: give validation_fraction or validation rows, not both");
    LOSSKIT_CHECK_VALUE(
        !held.defined() || (held.dim() > 0 && held.sizes().slice(1) == features.sizes().slice(1)),
        "validation_features has shape {} but features has {}", held.sizes(), features.sizes());
    validation = data::make_dataset(held, options.validation_targets, format, "validation_");
    if (!class_factors.empty()) {  // a class that training lacks cannot be learnt, and counts for 0
      const std::int64_t known = std::ssize(class_factors);
      const at::Tensor weights = at::constant_pad_nd(at::tensor(class_factors, at::kDouble), {0, 1})
                                     .index_select(0, validation.targets.clamp_max(known));
      validation.weights = weights.div(weights.mean()).nan_to_num(1).to(at::kFloat);
    }
  } else if (options.validation_fraction > 0) {
    const data::Splitter splitter = training.splitter();
    LOSSKIT_CHECK_VALUE(splitter.units() >= 2, "fit: validation_fraction needs at least 2 {}",
                        training.groups.defined() ? "groups" : "rows");
    Random random(options.seed);
    const auto parts = splitter.split(std::array{options.validation_fraction}, random);
    validation = training.at_places(parts[0]);
    training = training.at_places(parts[1]);
    if (training.weights.defined()) {
      training.weights = training.weights.div(training.gather(training.weights).mean());
    }
  }
}

void Setup::check_outputs(std::int64_t outputs) const {
  data::check_targets_fit(all, outputs, "targets");
  if (validation.size() > 0) {
    data::check_targets_fit(validation, outputs, "validation_targets");
  }
}

Schedule Setup::schedule_for(const engine::TrainingLoss& loss) const {
  return {loss,
          {options.epochs, options.narrow_gradually, options.auto_scale, options.weight_decay,
           is_tuned}};
}

std::int64_t Setup::rows_per_step() const {
  return method.optimizer == Optimizer::adam ? std::min(training.size(), method.batches.size)
                                             : training.size();
}

}  // namespace losskit::train
