#include "train/stages.h"

#include <algorithm>
#include <iterator>

#include "train/optimizers/full_batch.h"
#include "train/progress.h"

namespace losskit::train {

bool has_collapsed(const Architecture& architecture, std::span<const double> parameters,
                   std::span<const double> initial) {
  const std::size_t weights = architecture.widths[0] * architecture.widths[1];
  return dot(parameters.first(weights), parameters) < 0.01 * dot(initial.first(weights), initial);
}

Run run_stages(const MlpImpl& model, const std::vector<Stage>& stages, Task& task,
               const FitOptions& options, const Trainer& run) {
  Run whole;
  const std::vector<double> initial = flatten(model.parameters());
  const auto count = static_cast<double>(stages.size());
  for (std::size_t i = 0; i < stages.size() && whole.result.stop_reason == StopReason::epochs;
       ++i) {
    if (has_collapsed(architecture_of(model), flatten(model.parameters()), initial)) {
      unflatten(initial, model.parameters());
    }
    task.loss = stages[i].loss;
    task.weight_decay = stages[i].weight_decay;
    FitOptions fixed =
        for_part(options, static_cast<double>(i) / count, static_cast<double>(i + 1) / count);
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
    const Run part = run(task, Optimizer::lbfgs, fixed);
    std::ranges::transform(part.result.history, std::back_inserter(history), renumbered);
    whole.result.best_epoch = std::ssize(history);
    whole.result.stop_reason = part.result.stop_reason;
    whole.final_loss = part.final_loss;
  }
  return whole;
}

}  // namespace losskit::train
