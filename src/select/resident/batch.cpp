#include "select/resident/batch.h"

#include <algorithm>

#include "kernels/cpu/parallel.h"
#include "select/resident/chip_layout.h"
#include "select/resident/launch_length.h"

namespace losskit::select::resident {
namespace {

/// Several waves of blocks on the largest GPUs.
constexpr std::size_t kMostNetworks = 4096;
constexpr std::int64_t kMostBytes = std::int64_t{512} << 20;

std::int64_t count_numbers(const ChipLayout& layout) {
  return layout.parameters + 2 * layout.features + 3 * layout.outputs;
}

/// Writes a split's scaling as it applies to a matrix that has been through `reference`.
void write_scaling(const Scaling& scaling, const Scaling& reference, double* means,
                   double* inverse_scales) {
  for (std::size_t i = 0; i < scaling.mean.size(); ++i) {
    means[i] = (scaling.mean[i] - reference.mean[i]) / reference.scale[i];
    inverse_scales[i] = reference.scale[i] / scaling.scale[i];
  }
}

void write_numbers(const Plan& plan, const Designs& designs, NetworkId id,
                   const engine::Coding& coding, double* numbers) {
  const Design& design = designs[id.entrant];
  const ChipLayout& layout = design.layout;
  pad_parameters(layout, plan.draw_parameters(id), numbers);
  double* means = numbers + layout.parameters;
  double* inverse_scales = means + layout.features + layout.outputs;
  write_scaling(coding.features, designs.features().reference, means, inverse_scales);

  Scaling of_targets = coding.targets;
  if (design.output == Output::tanh && design.loss_takes == Output::linear) {
    // Cross-entropy takes targets of 0 and 1, not ±1.
    std::ranges::fill(of_targets.mean, -1);
    std::ranges::fill(of_targets.scale, 2);
  }
  write_scaling(of_targets, designs.targets(id.entrant).reference, means + layout.features,
                inverse_scales + layout.features);
  std::ranges::copy(of_targets.scale, inverse_scales + layout.features + layout.outputs);
}

}  // namespace

Batch::Batch(const Plan& plan, const Designs& designs, std::span<const std::int64_t> waiting,
             int multiprocessors) {
  const std::int64_t table_rows = plan.dataset.size();
  // Neighbours on one fold of one repeat share their rows.
  const auto starts_split = [&](std::size_t i) {
    const std::int64_t entrants = std::ssize(plan.entrants);
    return i == 0 || waiting[i] / entrants != waiting[i - 1] / entrants;
  };
  std::int64_t row_count = 0;
  std::int64_t number_count = 0;
  const auto bytes = [&] {
    return 4 * (row_count + residuals) + 12 * number_count +
           std::ssize(networks) * plan.epochs * static_cast<std::int64_t>(sizeof(EpochRecord));
  };
  Workload workload;
  for (std::size_t i = 0; i < std::min(waiting.size(), kMostNetworks) && bytes() < kMostBytes;
       ++i) {
    const std::int64_t entrant = plan.identify(waiting[i]).entrant;
    const Design& design = designs[entrant];
    workload.add(work_per_epoch(design.layout, table_rows));
    if (workload.epochs_per_launch(multiprocessors) == 0) {
      break;
    }
    epochs_per_launch = workload.epochs_per_launch(multiprocessors);
    row_count += starts_split(i) ? table_rows : 0;
    networks.push_back({.design = static_cast<int>(entrant),
                        .training = {row_count - table_rows, 0},
                        .validation = {},
                        .test = {},
                        .numbers = number_count,
                        .residuals = residuals});
    number_count += count_numbers(design.layout);
    residuals += design.schedule.moves_scale() ? table_rows * design.layout.outputs : 0;
    shared_bytes = std::max<std::size_t>(shared_bytes, design.layout.arrays.end);
  }
  taken = waiting.first(networks.size());
  rows.resize(row_count);
  numbers.resize(number_count);

  cpu::parallel_for(std::ssize(networks), 1, [&](std::int64_t begin, std::int64_t end) {
    Splits splits(plan);
    for (std::int64_t i = begin; i < end; ++i) {
      const NetworkId id = plan.identify(taken[i]);
      const engine::Task& task = splits.task_of(id);
      Network& network = networks[i];
      std::int64_t next = network.training.first;
      const auto place = [&](const data::Rows& some) {
        if (starts_split(i)) {
          std::ranges::copy(some, rows.begin() + next);
        }
        next += std::ssize(some);
        return Part{next - std::ssize(some), static_cast<int>(some.size())};
      };
      network.training = place(task.sets[engine::kTraining].rows);
      network.validation = place(task.sets[kValidation].rows);
      network.test = place(task.sets[kTest].rows);
      write_numbers(plan, designs, id, task.coding, numbers.data() + network.numbers);
    }
  });
}

}  // namespace losskit::select::resident
