#include "kernels/cpu/simd/activations.h"
#include "kernels/cpu/simd/half.h"
#include "kernels/cpu/simd/output_tile.h"
#include "kernels/cpu/simd/transpose.h"
#include "kernels/cpu/simd/vectors.h"
#include "kernels/cpu/tile.h"

namespace losskit::cpu::LOSSKIT_ISA {
namespace {

template <class T>
constexpr TypedKernels<T> kTyped{kOutputKernels<T>, kTransposers<T>.data(), sum_input<T>,
                                 transpose_matrix<T>};

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): declared in ../tile.h for each instruction set
Kernels make_kernels() {
  return {{kTyped<float>, kTyped<double>},
          kConverter<Float16>,
          kConverter<BFloat16>,
          kLayerKernels,
          kVectorKernels};
}

}  // namespace losskit::cpu::LOSSKIT_ISA
