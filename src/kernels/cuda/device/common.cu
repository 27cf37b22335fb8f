// The kernels that depend on no formula and no compute type.
#include <cstdint>

#include "kernels/cuda/device/memory.h"
#include "kernels/cuda/device/reduce.h"
#include "kernels/cuda/registry.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {
namespace {

/// One block does what the host would do between passes, if it could wait for the device.
struct ConcludeKernel {
  using Argument = ConcludeLaunch;
  static constexpr int kBlockSize = kThreads;
  static constexpr int kBlocksAtOnce = 1;

  LOSSKIT_DEVICE static void run(const ConcludeLaunch& launch) {
    Totals totals;
    for (int block = thread_index(); block < launch.blocks; block += kThreads) {
      totals.add(launch.partial_totals[block]);
    }
    const bool pooled =
        launch.conclusion == Conclusion::offset || launch.conclusion == Conclusion::pool;
    totals = sum_over(kThreads, totals, pooled);
    if (thread_index() != 0) {
      return;
    }

    Factors factors = launch.factors.get();
    const double number = load(launch.number);
    double value = 0;
    switch (launch.conclusion) {
      case Conclusion::weights:
        factors.divide_by(totals.value * number);
        break;
      case Conclusion::offset:
        factors.offset = formula::LogExp::offset(totals.smallest_norm, totals.largest_norm, number);
        break;
      case Conclusion::pool:
        value = factors.pool(totals, number);
        break;
      case Conclusion::total:
        value = factors.baseline = totals.value * factors.scale;
        break;
    }
    *launch.new_factors = factors;
    if (launch.value.data != nullptr) {
      store_one(launch.value, 0, value);
    }
  }
};

struct LabelsKernel {
  using Argument = LabelsLaunch;
  static constexpr int kBlockSize = kThreads;
  static constexpr int kBlocksAtOnce = 1;

  LOSSKIT_DEVICE static void run(const LabelsLaunch& launch) {
    for (std::int64_t i = std::int64_t{block_index()} * kThreads + thread_index(); i < launch.size;
         i += std::int64_t{block_count()} * kThreads) {
      const std::int64_t label = launch.labels[i];
      require(label == launch.ignored || (label >= 0 && label < launch.classes),
              "classification_loss: a label is out of range");
      launch.counted[i] = label != launch.ignored;
    }
  }
};

void launch_conclude(const ConcludeLaunch& argument) {
  launch<ConcludeKernel>(1, kReduceBytes, argument);
}

void launch_labels(const LabelsLaunch& argument) {
  launch<LabelsKernel>(count_blocks(argument.size), 0, argument);
}

const CommonKernels kKernels{launch_conclude, launch_labels};
const bool kRegistered = Registry<CommonKernels>::add(kDeviceType, kKernels);

}  // namespace
}  // namespace losskit::gpu::LOSSKIT_PLATFORM
