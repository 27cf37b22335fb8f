// The kernel of the resident engine.
#include <cmath>
#include <cstdint>

#include "kernels/cuda/registry.h"
#include "select/resident/device/passes.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {
namespace {

using select::EpochRecord;
using select::resident::DescentState;
using select::resident::Evaluation;

/// The Network (see select/curves.h) of a block. All its threads hold the same copy, and each owns
/// the same entries of every parameter vector.
class BlockNetwork {
 public:
  LOSSKIT_DEVICE explicit BlockNetwork(const Resident& resident)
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

  /// A study has no weight decay.
  LOSSKIT_DEVICE void begin(const train::Stage& stage) {
    state_.values = stage.values;
    load_parameters();
    accept(evaluate(state_.values));
    if (stage.restarts) {
      state_.rate = optim::AdaptiveRate(std::sqrt(state_.current.squared_norm));
    }
  }

  LOSSKIT_DEVICE double loss_at(const formula::Values& values) {
    load_parameters();
    return evaluate(values).value;
  }

  [[nodiscard]] LOSSKIT_DEVICE double value() const { return state_.current.value; }

  LOSSKIT_DEVICE bool step() {
    const double length = -state_.rate.get();
    const auto moved = [&](int i) {
      return parameters()[i] + length * (state_.current.gradient_scale * gradient()[i]);
    };
    for_own_entries([&](int i) { weights()[i] = static_cast<float>(moved(i)); });
    const Evaluation trial = evaluate(state_.values);
    const bool finite = std::isfinite(trial.value + trial.squared_norm);
    const bool fell =
        state_.rate.update(state_.current.value, finite ? trial.value : formula::kInfinity);
    if (fell) {
      for_own_entries([&](int i) { parameters()[i] = moved(i); });
      accept(trial);
    }
    return fell;
  }

  [[nodiscard]] LOSSKIT_DEVICE EpochRecord measure() const {
    const Network& network = resident_.network;
    return {0, network.validation.count > 0 ? error_pass(resident_, network.validation) : 0,
            error_pass(resident_, network.test)};
  }

  [[nodiscard]] LOSSKIT_DEVICE double deviation() const {
    load_parameters();
    return train::usable_deviation(deviation_pass(resident_));
  }

  /// Leaves the parameters and their gradient for the next launch, and returns the rest.
  [[nodiscard]] LOSSKIT_DEVICE const DescentState& suspend() const {
    for_own_entries([&](int i) {
      resident_.launch.numbers[resident_.network.numbers + i] = parameters()[i];
      resident_.launch.gradients[resident_.network.numbers + i] = gradient()[i];
    });
    return state_;
  }

  LOSSKIT_DEVICE void resume(const DescentState& state) {
    for_own_entries(
        [&](int i) { gradient()[i] = resident_.launch.gradients[resident_.network.numbers + i]; });
    state_ = state;
  }

  LOSSKIT_DEVICE void record(std::int64_t index, const EpochRecord& record) const {
    if (thread_index() == 0) {
      resident_.launch.records[block_index() * resident_.design.schedule.epochs() + index] = record;
    }
  }

 private:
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
  LOSSKIT_DEVICE Evaluation evaluate(const formula::Values& values) {
    const Design& design = resident_.design;
    const auto pass = [&](double offset) {
      return gradient_pass(resident_,
                           {design.loss, design.term_width, values, static_cast<float>(offset)});
    };
    const int terms_per_sample = layout_.outputs / design.term_width;
    const double terms = static_cast<double>(resident_.network.training.count) * terms_per_sample;
    const MeanLoss mean = mean_loss(pass, terms, design.pooled ? values[0] : 0, state_.offset);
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
    state_.current = evaluation;
  }

  Resident resident_;
  const ChipLayout& layout_;
  DescentState state_;
};

struct TrainKernel {
  using Argument = StudyLaunch;
  static constexpr int kBlockSize = kTileRows;
  static constexpr int kBlocksAtOnce = 4;

  LOSSKIT_DEVICE static void run(const StudyLaunch& launch) {
    const Network& network = launch.networks[block_index()];
    const Design& design = launch.designs[network.design];
    BlockNetwork block({launch, network, design});
    select::resident::Suspended& suspended = launch.suspended[block_index()];
    select::Curves curves;
    if (launch.is_first) {
      curves.start(block, design.schedule);
    } else {
      curves = suspended.curves;
      block.resume(suspended.descent);
    }
    const select::Outcome outcome = curves.advance(block, design.schedule, launch.epochs);
    const DescentState& state = block.suspend();
    block_barrier();  // every thread has read what is overwritten here
    if (thread_index() == 0) {
      suspended = {curves, state};
      launch.outcomes[block_index()] = outcome;
    }
  }
};

void launch_training(const StudyLaunch& argument, int networks, std::size_t shared_bytes) {
  launch<TrainKernel>(networks, shared_bytes, argument);
}

const select::resident::StudyKernels kKernels{launch_training, shared_memory_limit,
                                              count_multiprocessors};
const bool kRegistered = Registry<select::resident::StudyKernels>::add(kDeviceType, kKernels);

}  // namespace
}  // namespace losskit::gpu::LOSSKIT_PLATFORM
