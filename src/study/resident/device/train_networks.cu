// The kernel of the resident engine.
#include <cmath>
#include <cstdint>

#include "kernels/cuda/registry.h"
#include "study/resident/device/passes.h"
#include "train/mean_loss.h"
#include "train/optimizers/adaptive_rate.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {
namespace {

using studies::EpochRecord;

/// The Descent (see schedule.h) of a block. All its threads hold the same copy, and each owns the
/// same entries of every parameter vector.
class BlockDescent {
 public:
  LOSSKIT_DEVICE explicit BlockDescent(const Resident& resident)
      : resident_(resident), layout_(resident.design.layout) {
    const double* numbers = resident.launch.numbers + resident.network.numbers;
    for_own_entries([&](int i) { parameters()[i] = numbers[i]; });
    for (int i = thread_index(); i < 2 * (layout_.features + layout_.outputs); i += kTileRows) {
      shared_memory<float>(layout_.arrays.scaling)[i] =
          static_cast<float>(numbers[layout_.parameters + i]);
    }
    const Planes planes(layout_.arrays.planes);
    for (int plane = 0; plane < layout_.planes; ++plane) {
      planes[plane] = plane < kFeaturePlane ? 1 : 0;
    }
  }

  LOSSKIT_DEVICE void restart(const formula::Values& values) {
    refresh(values);
    rate_ = train::AdaptiveRate(std::sqrt(current_.squared_norm));
  }

  LOSSKIT_DEVICE void refresh(const formula::Values& values) {
    values_ = values;
    load_parameters();
    accept(evaluate());
  }

  [[nodiscard]] LOSSKIT_DEVICE double value() const { return current_.value; }

  LOSSKIT_DEVICE bool step() {
    const double length = -rate_.get();
    const auto moved = [&](int i) {
      return parameters()[i] + length * (current_.gradient_scale * gradient()[i]);
    };
    for_own_entries([&](int i) { weights()[i] = static_cast<float>(moved(i)); });
    const Evaluation trial = evaluate();
    const bool finite = std::isfinite(trial.value + trial.squared_norm);
    const bool fell = rate_.update(current_.value, finite ? trial.value : formula::kInfinity);
    if (fell) {
      for_own_entries([&](int i) { parameters()[i] = moved(i); });
      accept(trial);
    }
    return fell;
  }

  [[nodiscard]] LOSSKIT_DEVICE EpochRecord measure() const {
    const Network& network = resident_.network;
    return {current_.value,
            network.validation.count > 0 ? error_pass(resident_, network.validation) : 0,
            error_pass(resident_, network.test)};
  }

  [[nodiscard]] LOSSKIT_DEVICE double deviation() const {
    load_parameters();
    return train::usable_deviation(deviation_pass(resident_));
  }

  /// One thread reads the flag, or they could disagree.
  [[nodiscard]] LOSSKIT_DEVICE bool keep_going() const {
    return sum_over<int>(kTileRows, thread_index() == 0 ? *resident_.launch.cancelled : 0) == 0;
  }

  LOSSKIT_DEVICE void record(std::int64_t index, const EpochRecord& record) const {
    if (thread_index() == 0) {
      resident_.launch.records[block_index() * resident_.design.schedule.epochs + index] = record;
    }
  }

 private:
  struct Evaluation {
    double value;
    double gradient_scale;
    double squared_norm;
  };

  template <class Visit>
  LOSSKIT_DEVICE void for_own_entries(Visit visit) const {
    LOSSKIT_KEEP_LOOP
    for (int i = thread_index(); i < layout_.parameters; i += kTileRows) {
      visit(i);
    }
  }

  [[nodiscard]] LOSSKIT_DEVICE double* parameters() const {
    return shared_memory<double>(layout_.arrays.parameters);
  }
  [[nodiscard]] LOSSKIT_DEVICE float* weights() const {
    return shared_memory<float>(layout_.arrays.weights);
  }
  [[nodiscard]] LOSSKIT_DEVICE float* gradient() const {
    return shared_memory<float>(layout_.arrays.gradient);
  }
  [[nodiscard]] LOSSKIT_DEVICE float* sums() const {
    return shared_memory<float>(layout_.arrays.sums);
  }

  LOSSKIT_DEVICE void load_parameters() const {
    for_own_entries([&](int i) { weights()[i] = static_cast<float>(parameters()[i]); });
  }

  /// At the weights. Leaves the gradient's sums in the first slice.
  LOSSKIT_DEVICE Evaluation evaluate() {
    const Design& design = resident_.design;
    const auto pass = [&](double offset) {
      return gradient_pass(resident_,
                           {design.loss, design.term_width, values_, static_cast<float>(offset)});
    };
    const int terms_per_sample = layout_.outputs / design.term_width;
    const double terms = static_cast<double>(resident_.network.training.count) * terms_per_sample;
    const train::MeanLoss mean =
        train::mean_loss(pass, terms, design.pooled ? values_[0] : 0, offset_);
    double squares = 0;
    for_own_entries([&](int i) {
      float sum = 0;
      for (int slice = 0; slice < layout_.slices; ++slice) {
        sum += sums()[slice * layout_.parameters + i];
      }
      sums()[i] = sum;
      squares += (mean.gradient_scale * sum) * (mean.gradient_scale * sum);
    });
    return {mean.value, mean.gradient_scale, sum_over(kTileRows, squares)};
  }

  LOSSKIT_DEVICE void accept(const Evaluation& evaluation) {
    for_own_entries([&](int i) { gradient()[i] = sums()[i]; });
    current_ = evaluation;
  }

  Resident resident_;
  const ChipLayout& layout_;
  formula::Values values_{};
  Evaluation current_{};
  train::AdaptiveRate rate_{0};
  double offset_ = 0;
};

struct TrainKernel {
  using Argument = StudyLaunch;
  static constexpr int kBlockSize = kTileRows;
  static constexpr int kBlocksAtOnce = 4;

  LOSSKIT_DEVICE static void run(const StudyLaunch& launch) {
    const Network& network = launch.networks[block_index()];
    const Design& design = launch.designs[network.design];
    BlockDescent descent({launch, network, design});
    // A cancelled launch drains without a pass over the rows.
    const studies::Outcome outcome = descent.keep_going()
                                         ? studies::train_network(descent, design.schedule)
                                         : studies::Outcome::unfinished;
    if (thread_index() == 0) {
      launch.outcomes[block_index()] = outcome;
    }
  }
};

void launch_training(const StudyLaunch& argument, int networks, std::size_t shared_bytes) {
  launch<TrainKernel>(networks, shared_bytes, argument);
}

const studies::resident::StudyKernels kKernels{launch_training, shared_memory_limit};
const bool kRegistered = Registry<studies::resident::StudyKernels>::add(kDeviceType, kKernels);

}  // namespace
}  // namespace losskit::gpu::LOSSKIT_PLATFORM
