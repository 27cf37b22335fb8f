#include "train/setup.h"

#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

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
    : options(given), is_tuned(tunes), searches(tunes || chooses), method(method_of(given, tunes)) {
  check_options(options);
  all = training = data::make_dataset(features, targets, format);
  if (all.has_labels()) {
    data::count_classes(all, 0, std::numeric_limits<std::int64_t>::max());
  }
  const at::Tensor& held = options.validation_features;
  if (held.defined() || options.validation_targets.defined()) {
    LOSSKIT_CHECK_VALUE(options.validation_fraction == 0,
                        "fit: give validation_fraction or validation rows, not both");
    LOSSKIT_CHECK_VALUE(
        !held.defined() || (held.dim() > 0 && held.sizes().slice(1) == features.sizes().slice(1)),
        "validation_features has shape {} but features has {}", held.sizes(), features.sizes());
    validation = data::make_dataset(held, options.validation_targets, format, "validation_");
  } else if (options.validation_fraction > 0) {
    LOSSKIT_CHECK_VALUE(all.size() >= 2, "fit: validation_fraction needs at least 2 rows");
    Random random(options.seed);
    const auto parts = all.splitter().split(std::array{options.validation_fraction}, random);
    validation = all.view(parts[0]);
    training = all.view(parts[1]);
  }
  data::weigh_rows(training, validation, options.sample_weight, searches);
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
