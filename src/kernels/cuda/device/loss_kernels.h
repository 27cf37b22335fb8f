// Makes the kernels of every listed loss for one compute type.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/device/element_kernel.h"
#include "kernels/cuda/device/sample_kernel.h"
#include "kernels/cuda/registry.h"
#include "losskit/formula/forms.h"
#include "losskit/formula/list.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {

template <template <class, class, bool> class Kernel, class Formula, class T>
void launch_variant(const LossLaunch& argument) {
  if constexpr (std::is_same_v<T, float>) {
    if (argument.is_usual) {
      launch<Kernel<Formula, T, true>>(argument.blocks, kReduceBytes, argument);
      return;
    }
  }
  launch<Kernel<Formula, T, false>>(argument.blocks, kReduceBytes, argument);
}

template <class Formula, class T>
void launch_loss(const LossLaunch& argument) {
  if constexpr (formula::has_term_per_sample(Formula::family)) {
    launch_variant<SampleKernel, Formula, T>(argument);
  } else if (!argument.from_labels) {
    launch_variant<ElementKernel, Formula, T>(argument);
  } else if constexpr (!requires { typename Formula::Origin; }) {
    launch_variant<SampleKernel, SumOf<Formula>, T>(argument);
  }
}

/// Its term is the input.
struct Identity {
  static constexpr formula::Family family = formula::Family::pair;
  static constexpr auto parameters = formula::kNoParameters;

  template <class T>
  LOSSKIT_DEVICE static formula::PairTerm<T> evaluate(const T& y, const T& /*t*/) {
    return {y, {1, 0}};
  }
};

template <class T>
struct RescaleKernel {
  using Memory = Access<T, true>;
  using Argument = RescaleLaunch;
  static constexpr int kBlockSize = kThreads;
  static constexpr int kBlocksAtOnce = 1;

  LOSSKIT_DEVICE static void run(const RescaleLaunch& launch) {
    const Lane<T> factor = load(launch.factor);
    if (factor.value == 1) {
      return;
    }
    const std::int64_t step = std::int64_t{block_count()} * kThreads * kPack;
    for (std::int64_t first = (std::int64_t{block_index()} * kThreads + thread_index()) * kPack;
         first < launch.size; first += step) {
      const int count = count_columns(first, launch.size);
      Pack<T> pack =
          Memory::decode(launch.gradient, Memory::fetch(launch.gradient, first, count), count);
      LOSSKIT_UNROLL
      for (T& x : pack.at) {
        x = masked_product<Lane<T>>(factor, x).value;
      }
      Memory::store(launch.gradient, first, count, pack);
    }
  }
};

template <class T>
void launch_rescale(const RescaleLaunch& argument) {
  // The factor is usually 1, and then few blocks end sooner.
  constexpr int kMostBlocks = 1024;
  launch<RescaleKernel<T>>(count_blocks(divide_up(argument.size, kPack), kMostBlocks), 0, argument);
}

template <class T>
struct LauncherOf {
  template <class Formula>
  constexpr LossKernel operator()() const {
    return launch_loss<Formula, T>;
  }
};

/// Returns true, to initialise a variable with.
template <class T>
bool register_loss_kernels() {
  static const auto losses = formula::WithForms<formula::AllLosses>::map(LauncherOf<T>{});
  static const KernelsIn<T> kernels{
      {losses, launch_variant<ElementKernel, Identity, T>, launch_rescale<T>}};
  return Registry<KernelsIn<T>>::add(kDeviceType, kernels);
}

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
