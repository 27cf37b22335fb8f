#include "study/resident/engine.h"

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "kernels/cpu/parallel.h"
#include "kernels/cuda/registry.h"
#include "study/resident/batch.h"
#include "study/resident/chip_layout.h"

namespace losskit::studies {
namespace {

using namespace std::chrono_literals;
using resident::Batch;
using resident::Designs;

const resident::StudyKernels* kernels_for(at::Device device) {
  return gpu::Registry<resident::StudyKernels>::find(device);
}

/// A batch on the device, from its launch on.
class Flight {
 public:
  Flight(const Plan& plan, const Designs& designs, const Batch& batch)
      : plan_(plan),
        taken_(batch.taken),
        stream_(c10::impl::VirtualGuardImpl(plan.device.type()).getStream(plan.device)),
        networks_(resident::upload(batch.networks, plan.device)),
        rows_(resident::upload(batch.rows, plan.device)),
        numbers_(resident::upload(batch.numbers, plan.device)),
        residuals_(at::empty(batch.residuals, rows_.options().dtype(at::kFloat))),
        records_(
            at::empty({std::ssize(taken_), plan.epochs, sizeof(EpochRecord)}, rows_.options())),
        outcomes_(seen_by_both(std::ssize(taken_), at::kByte)),
        cancelled_(seen_by_both(1, at::kInt)) {
    kernels_for(plan.device)
        ->train({.features = designs.features().columns.const_data_ptr<float>(),
                 .table_rows = plan.features.size(0),
                 .designs = designs.on_device(),
                 .networks = static_cast<const resident::Network*>(networks_.const_data_ptr()),
                 .rows = static_cast<const std::int32_t*>(rows_.const_data_ptr()),
                 .numbers = static_cast<const double*>(numbers_.const_data_ptr()),
                 .residuals = residuals_.data_ptr<float>(),
                 .records = static_cast<EpochRecord*>(records_.data_ptr()),
                 .outcomes = outcomes(),
                 .cancelled = cancelled_.const_data_ptr<std::int32_t>()},
                static_cast<int>(taken_.size()), batch.shared_bytes);
  }

  /// After an exception, the kernel must not outlive the memory that it shares with the host.
  ~Flight() {
    cancel();
    try {
      wait();
    } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): the device has failed already
    }
  }
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;

  /// Reports progress until the kernel has ended, and takes its results.
  void land(Records& records, WorkQueue& queue) {
    std::int64_t reported = 0;
    for (bool ended = false; !ended;) {
      ended = plan_.device.is_cpu() || stream_.query();
      const std::int64_t done =
          std::count_if(outcomes(), outcomes() + taken_.size(),
                        [](Outcome each) { return each != Outcome::unfinished; });
      queue.finish(done - std::exchange(reported, done));
      if (!queue.keep_going()) {
        cancel();
      }
      std::this_thread::sleep_for(ended ? 0us : 100us);
    }
    collect(records);
  }

 private:
  [[nodiscard]] at::Tensor seen_by_both(std::int64_t size, at::ScalarType type) const {
    return at::empty(size, at::dtype(type).pinned_memory(plan_.device.is_cuda())).zero_();
  }

  [[nodiscard]] volatile Outcome* outcomes() const {
    return static_cast<Outcome*>(outcomes_.data_ptr());
  }

  void cancel() const { *static_cast<volatile std::int32_t*>(cancelled_.data_ptr()) = 1; }

  void wait() const {
    if (!plan_.device.is_cpu()) {
      stream_.synchronize();
    }
  }

  void collect(Records& records) const {
    const at::Tensor copied = records_.cpu();
    const auto* all = static_cast<const EpochRecord*>(copied.const_data_ptr());
    cpu::parallel_for(std::ssize(taken_), 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t network = taken_[i];
        records.outcomes[network] = outcomes()[i];
        if (records.outcomes[network] == Outcome::unfinished) {
          continue;
        }
        const train::TrainingLoss& loss = plan_.candidates[plan_.identify(network).candidate].loss;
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
  c10::Stream stream_;
  at::Tensor networks_, rows_, numbers_, residuals_, records_, outcomes_, cancelled_;
};

}  // namespace

bool has_resident_engine(at::Device device) { return kernels_for(device) != nullptr; }

bool fits_on_chip(const Plan& plan, const Candidate& candidate) {
  // A block takes 128 rows at a time. With more rows than this, the whole GPU is quicker.
  constexpr std::int64_t kMostRows = 1'000'000;
  const c10::DeviceGuard guard(plan.device);
  return plan.features.size(0) <= kMostRows &&
         resident::lay_out(candidate.architecture, kernels_for(plan.device)->shared_memory_limit());
}

void train_resident(const Plan& plan, std::span<const std::int64_t> networks, Records& records,
                    WorkQueue& queue) {
  if (networks.empty()) {
    return;
  }
  const c10::DeviceGuard guard(plan.device);
  const Designs designs(plan, kernels_for(plan.device)->shared_memory_limit());
  Batch batch(plan, designs, networks);
  while (!batch.taken.empty() && queue.keep_going()) {
    Flight flight(plan, designs, batch);
    networks = networks.subspan(batch.taken.size());
    batch = Batch(plan, designs, networks);  // while the GPU works
    flight.land(records, queue);
  }
}

}  // namespace losskit::studies
