#include "select/resident/engine.h"

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "kernels/cpu/parallel.h"
#include "kernels/cuda/registry.h"
#include "select/resident/batch.h"
#include "select/resident/chip_layout.h"
#include "select/resident/launch_length.h"

namespace losskit::select {
namespace {

using namespace std::chrono_literals;
using resident::Batch;
using resident::Designs;

const resident::StudyKernels* kernels_for(at::Device device) {
  return gpu::Registry<resident::StudyKernels>::find(device);
}

/// A batch on the device, from its first launch on.
class Flight {
 public:
  Flight(const Plan& plan, const Designs& designs, const Batch& batch)
      : plan_(plan),
        taken_(batch.taken),
        shared_bytes_(batch.shared_bytes),
        stream_(c10::impl::VirtualGuardImpl(plan.device.type()).getStream(plan.device)),
        networks_(resident::upload(batch.networks, plan.device)),
        rows_(resident::upload(batch.rows, plan.device)),
        numbers_(resident::upload(batch.numbers, plan.device)),
        gradients_(room_for<float>(std::ssize(batch.numbers))),
        residuals_(room_for<float>(batch.residuals)),
        records_(room_for<EpochRecord>(std::ssize(taken_) * plan.epochs)),
        suspended_(room_for<resident::Suspended>(std::ssize(taken_))),
        outcomes_(room_for<Outcome>(std::ssize(taken_))),
        launch_{.features = designs.features().columns.const_data_ptr<float>(),
                .table_rows = plan.dataset.size(),
                .designs = designs.on_device(),
                .networks = static_cast<const resident::Network*>(networks_.const_data_ptr()),
                .rows = static_cast<const std::int32_t*>(rows_.const_data_ptr()),
                .numbers = static_cast<double*>(numbers_.data_ptr()),
                .gradients = static_cast<float*>(gradients_.data_ptr()),
                .residuals = static_cast<float*>(residuals_.data_ptr()),
                .records = static_cast<EpochRecord*>(records_.data_ptr()),
                .suspended = static_cast<resident::Suspended*>(suspended_.data_ptr()),
                .outcomes = static_cast<Outcome*>(outcomes_.data_ptr()),
                .is_first = true,
                .epochs = batch.epochs_per_launch} {
    launch();
  }

  /// Launches the rest of the epochs, reports progress meanwhile, and takes the results.
  void land(Records& records, Jobs& jobs) {
    std::int64_t reported = 0;
    for (bool going = true; going;) {
      while (!plan_.device.is_cpu() && !stream_.query()) {
        jobs.keep_going();
        std::this_thread::sleep_for(50us);
      }
      // All networks advance together, so the share that is done stands for a count of them.
      const std::int64_t done = std::ssize(taken_) * epochs_launched_ / plan_.epochs;
      jobs.finish(done - std::exchange(reported, done));
      going = jobs.keep_going() && epochs_launched_ < plan_.epochs;
      if (going) {
        launch();
      }
    }
    collect(records);
  }

 private:
  template <class T>
  [[nodiscard]] at::Tensor room_for(std::int64_t count) const {
    return at::empty({count, sizeof(T)}, at::dtype(at::kByte).device(plan_.device));
  }

  void launch() {
    kernels_for(plan_.device)->train(launch_, static_cast<int>(taken_.size()), shared_bytes_);
    launch_.is_first = false;
    epochs_launched_ = std::min(plan_.epochs, epochs_launched_ + launch_.epochs);
  }

  void collect(Records& records) const {
    const at::Tensor copied = records_.cpu();
    const at::Tensor outcomes = outcomes_.cpu();
    const auto* all = static_cast<const EpochRecord*>(copied.const_data_ptr());
    cpu::parallel_for(std::ssize(taken_), 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t network = taken_[i];
        records.outcomes[network] = static_cast<const Outcome*>(outcomes.const_data_ptr())[i];
        if (records.outcomes[network].is_finished == 0) {
          continue;
        }
        const engine::TrainingLoss& loss = plan_.entrants[plan_.identify(network).entrant].loss;
        std::transform(all + i * plan_.epochs, all + (i + 1) * plan_.epochs,
                       records.of(network).begin(), [&](EpochRecord record) {
                         record.training_loss = loss.reported(record.training_loss);
                         return record;
                       });
      }
    });
  }

  const Plan& plan_;
  std::span<const std::int64_t> taken_;
  std::size_t shared_bytes_;
  c10::Stream stream_;
  at::Tensor networks_, rows_, numbers_, gradients_, residuals_, records_, suspended_, outcomes_;
  resident::StudyLaunch launch_;
  std::int64_t epochs_launched_ = 0;
};

}  // namespace

bool has_resident_engine(at::Device device) { return kernels_for(device) != nullptr; }

bool fits_on_chip(const Plan& plan, const Entrant& entrant) {
  const c10::DeviceGuard guard(plan.device);
  const auto layout =
      resident::lay_out(entrant.architecture, kernels_for(plan.device)->shared_memory_limit());
  return layout &&
         resident::work_per_epoch(*layout, plan.dataset.size()) <= resident::work_per_launch;
}

void train_resident(const Plan& plan, std::span<const std::int64_t> networks, Records& records,
                    Jobs& jobs) {
  if (networks.empty()) {
    return;
  }
  const c10::DeviceGuard guard(plan.device);
  const Designs designs(plan, kernels_for(plan.device)->shared_memory_limit());
  const int multiprocessors = kernels_for(plan.device)->count_multiprocessors();
  Batch batch(plan, designs, networks, multiprocessors);
  while (!batch.taken.empty() && jobs.keep_going()) {
    Flight flight(plan, designs, batch);
    networks = networks.subspan(batch.taken.size());
    batch = Batch(plan, designs, networks, multiprocessors);  // while the GPU works
    flight.land(records, jobs);
  }
}

}  // namespace losskit::select
