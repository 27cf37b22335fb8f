// Gives each network of a study an engine, and trains them all.
#include "losskit/study.h"

#include <c10/core/InferenceMode.h>

#include <deque>

#include "kernels/cpu/flush_denormals.h"
#include "select/jobs.h"
#include "select/records.h"
#include "select/resident/engine.h"
#include "train/trainee.h"

namespace losskit {
namespace select {
namespace {

/// The Network (see curves.h) of an engine on the host.
class HostNetwork : public train::Trainee {
 public:
  HostNetwork(engine::Engine& engine, Optimizer optimizer, std::span<const double> initial,
              std::span<EpochRecord> records)
      : Trainee(engine, {optimizer}, engine::kTraining, initial),
        engine_(engine),
        records_(records) {}

  EpochRecord measure() {
    const bool validates = engine_.task.sets[kValidation].size() > 0;
    return {0, validates ? engine_.error(kValidation) : 0, engine_.error(kTest)};
  }

  void record(std::int64_t index, EpochRecord record) {
    record.training_loss = engine_.loss.reported(record.training_loss);
    records_[index] = record;
  }

 private:
  engine::Engine& engine_;
  std::span<EpochRecord> records_;
};

Mlp model_on(at::Device device, const Architecture& architecture) {
  const std::vector<std::int64_t>& widths = architecture.widths;
  Mlp model({.features = widths.front(),
             .hidden = {widths.begin() + 1, widths.end() - 1},
             .outputs = widths.back(),
             .activation = architecture.activation,
             .output = architecture.output,
             .seed = 0,
             .fill_missing = true});
  model->to(device);
  return model;
}

Outcome train_on_host(const Plan& plan, NetworkId id, const engine::Task& task, bool is_fused,
                      std::span<EpochRecord> records, Jobs& jobs) {
  const c10::InferenceMode with_autograd(false);
  const Entrant& entrant = plan.entrants[id.entrant];
  const std::vector<double> initial = plan.draw_parameters(id);
  const Mlp model = is_fused ? Mlp(nullptr) : model_on(plan.device, entrant.architecture);
  const auto engine = is_fused
                          ? make_fused_engine(entrant.architecture, task, entrant.loss, initial)
                          : make_engine(false, *model.ptr(), task, entrant.loss, initial);
  HostNetwork network(*engine, plan.options.optimizer, initial, records);

  // Reading the clock at every epoch would show in the smallest networks.
  constexpr std::int64_t kWorkBetweenChecks = 1 << 23;
  const std::int64_t work = plan.dataset.size() * entrant.architecture.parameter_count();
  const bool is_costly = plan.options.optimizer == Optimizer::levenberg_marquardt;
  Curves curves;
  curves.start(network, entrant.schedule);
  Outcome outcome;
  while (outcome.is_finished == 0 && jobs.keep_going()) {
    // The fused engine switches this on for each pass unless it finds it on, which is quicker.
    std::optional<cpu::FlushDenormals> flush;
    if (is_fused) {
      flush.emplace();
    }
    outcome =
        curves.advance(network, entrant.schedule, is_costly ? 1 : 1 + kWorkBetweenChecks / work);
  }
  return outcome;
}

enum class Place : std::uint8_t { resident, autograd, fused };

/// A network that is small enough for the chip, but has an optimiser or a loss that it lacks,
/// trains sooner on the CPU than through autograd.
Place place_of(const Plan& plan, const Entrant& entrant) {
  if (!has_resident_engine(plan.device) ||
      plan.options.optimizer == Optimizer::levenberg_marquardt) {
    return Place::fused;
  }
  if (!fits_on_chip(plan, entrant)) {
    return Place::autograd;
  }
  const bool is_own = entrant.loss.descended.loss->op_namespace == formula::kOwnNamespace;
  return is_own && plan.options.optimizer == Optimizer::adaptive ? Place::resident : Place::fused;
}

void train_own_networks(const Plan& plan, Records& records) {
  const std::vector<std::int64_t> own = plan.own_networks();
  std::vector<Place> places;
  places.reserve(plan.entrants.size());
  for (const Entrant& entrant : plan.entrants) {
    places.push_back(place_of(plan, entrant));
  }
  const auto networks_at = [&](Place place) {
    std::vector<std::int64_t> networks = own;
    std::erase_if(networks, [&](std::int64_t network) {
      return places[plan.identify(network).entrant] != place;
    });
    return networks;
  };

  Jobs jobs([&](std::int64_t finished) {
    return !plan.options.on_progress || plan.options.on_progress({finished, std::ssize(own)});
  });
  jobs.report();
  train_resident(plan, networks_at(Place::resident), records, jobs);
  for (const Place place : {Place::autograd, Place::fused}) {
    const std::vector<std::int64_t> networks = networks_at(place);
    std::deque<Splits> splits;
    while (std::ssize(splits) < jobs.threads) {
      splits.emplace_back(plan);
    }
    const bool is_fused = place == Place::fused;
    jobs.run(std::ssize(networks), is_fused, [&](std::int64_t job, std::int64_t thread) {
      const NetworkId id = plan.identify(networks[job]);
      records.outcomes[networks[job]] = train_on_host(plan, id, splits[thread].task_of(id),
                                                      is_fused, records.of(networks[job]), jobs);
      jobs.finish(1);
    });
  }
  jobs.report();
}

}  // namespace
}  // namespace select

StudyResult study(const at::Tensor& features, const at::Tensor& targets,
                  const StudyOptions& options) {
  const select::Plan plan(features, targets, options);
  select::Records records(plan);
  select::train_own_networks(plan, records);
  if (options.sharing.ranks > 1) {
    records.merge(options.sharing);
  }
  return records.summarise();
}

}  // namespace losskit
