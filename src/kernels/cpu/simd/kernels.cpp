#include "kernels/cpu/simd/activations.h"
#include "kernels/cpu/simd/half.h"
#include "kernels/cpu/simd/loss_tile.h"
#include "kernels/cpu/simd/transpose.h"
#include "kernels/cpu/tile.h"
#include "losskit/formula/list.h"

namespace losskit::cpu::LOSSKIT_ISA {
namespace {

template <class T>
constexpr auto kLosses =
    formula::AllLosses::map([]<class Formula>() { return make_loss_kernels<Formula, T>(); });

template <class T>
constexpr TypedKernels<T> kTyped{kLosses<T>.data(), kTransposers<T>.data(), sum_input<T>,
                                 transpose_matrix<T>};

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): declared in ../tile.cpp
Kernels make_kernels() {
  return {kTyped<float>, kTyped<double>, kConverter<Float16>, kConverter<BFloat16>, kLayerKernels};
}

}  // namespace losskit::cpu::LOSSKIT_ISA
