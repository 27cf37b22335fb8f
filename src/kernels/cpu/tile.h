// The boundary between code built once and code built per instruction set: plain pointers to a
// tile of terms that fits the L1 cache.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "kernels/cpu/layer.h"
#include "kernels/label_coding.h"
#include "kernels/totals.h"
#include "losskit/api.h"
#include "losskit/formula/evaluate.h"

namespace losskit::cpu {

/// Where output k of term i lies: at [i + k * stride] when SIMD lanes run across terms, and at
/// [i * stride + k] when they run along a term's outputs.
template <class T>
struct Plane {
  T* data = nullptr;
  std::int64_t stride = 0;
  /// For a plane that is a transposed copy: the rows that the next tile will copy, if known. The
  /// kernel prefetches them, or memory would stand idle while it computes.
  const T* upcoming = nullptr;
};

/// Null pointers are left out. The plain pointers have one contiguous entry per term.
template <class T>
struct Tile {
  std::int64_t terms = 0;
  std::int64_t outputs = 1;
  formula::Values parameters{};
  T scale = 1, offset = 0, baseline = 0;  // as in Factors
  /// If false, Totals::value, `values` and `weight_gradient` are not computed.
  bool wants_value = true;
  /// How far ahead to prefetch a loss of one output, or 0. It costs time if the data is cached.
  std::int64_t prefetch_distance = 0;

  Plane<T> input{};
  Plane<T> target{};
  const T* weight = nullptr;
  const T* upstream = nullptr;

  T* values = nullptr;
  Plane<T> input_gradient{};
  Plane<T> target_gradient{};
  T* weight_gradient = nullptr;
};

template <class T>
using TileFunction = Totals (*)(const Tile<T>&);

template <class T>
struct LossKernels {
  TileFunction<T> across_terms;
  TileFunction<T> along_outputs;  // sample losses only
  /// Takes `input` as r; writes ψ to `input_gradient` and ω to `values`. Functions of r only.
  TileFunction<T> curves;
  /// Null for most. It takes a tile whose `input`, `target` and `input_gradient` point to bfloat16,
  /// and which has no other operand: wide rows, or a multiple of kTermsAcross elements. Those may
  /// also have `values`.
  TileFunction<T> of_bfloat16 = nullptr;
};

/// Holds a `float32` and a `float64` of some kind.
template <template <class> class Typed>
struct ByType {
  Typed<float> float32;
  Typed<double> float64;

  template <class T>
  [[nodiscard]] const Typed<T>& of() const {
    if constexpr (std::is_same_v<T, float>) {
      return float32;
    } else {
      return float64;
    }
  }
};

struct FormulaKernels : ByType<LossKernels> {};

template <class T>
struct OutputTile {
  std::int64_t terms;
  std::int64_t outputs;
  bool along_outputs;
  LabelCoding coding;
  const T* labels;
  Plane<T> logits, activations, targets;
  Plane<T> gradient, logits_gradient;
};

template <class T>
struct OutputKernels {
  void (*code_labels)(const OutputTile<T>&);
  void (*activate)(const OutputTile<T>&);
  void (*pull_back)(const OutputTile<T>&);
  /// Takes an element loss's terms as the input, and their gradients as the target.
  LossKernels<T> sum_outputs;
};

/// A kernel takes up to this many terms at once, with lanes across terms and along outputs.
inline constexpr std::int64_t kTermsAcross = 64;
inline constexpr std::int64_t kTermsAlong = 4;
/// Wider rows are taken one at a time, so that each stays in the cache between its passes.
inline constexpr std::int64_t kWidestSharedRow = 256;

/// Rows up to this width are transposed, so that lanes run across terms and none is idle.
inline constexpr std::int64_t kWidestNarrowRow = 32;

template <class T>
struct RowTransposer {
  void (*to_planes)(T* rows, Plane<T> planes, std::int64_t count);
  void (*to_rows)(T* rows, Plane<T> planes, std::int64_t count);
};

template <class T>
struct TypedKernels {
  OutputKernels<T> output;
  const RowTransposer<T>* transposers;  // by width - 1
  TileFunction<T> sum_input;
  /// to[i * to_stride + j] = from[j * from_stride + i], for i < rows and j < columns.
  void (*transpose)(const T* from, std::int64_t from_stride, T* to, std::int64_t to_stride,
                    std::int64_t rows, std::int64_t columns);
};

struct HalfConverter {
  void (*widen)(const std::uint16_t* from, float* to, std::int64_t count);
  void (*narrow)(const float* from, std::uint16_t* to, std::int64_t count);
};

struct Kernels : ByType<TypedKernels> {
  HalfConverter float16;
  HalfConverter bfloat16;
  LayerKernels layers;
  VectorKernels vectors;
};

/// An entry for each formula of WithForms<Formulas>.
using KernelTable = const FormulaKernels*;

// Each namespace is the code under simd/, built with other flags.
namespace baseline {
Kernels make_kernels();
template <class Formulas>
KernelTable kernel_table();
}  // namespace baseline
namespace avx2 {
Kernels make_kernels();
template <class Formulas>
KernelTable kernel_table();
}  // namespace avx2
namespace avx512 {
Kernels make_kernels();
template <class Formulas>
KernelTable kernel_table();
}  // namespace avx512

enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

/// The one that LibTorch itself uses; ATEN_CPU_CAPABILITY overrides it.
LOSSKIT_API InstructionSet instruction_set();

const Kernels& kernels();

template <class Formulas>
KernelTable kernel_table() {
#ifdef __x86_64__
  if (instruction_set() != InstructionSet::baseline) {
    return instruction_set() == InstructionSet::avx2 ? avx2::kernel_table<Formulas>()
                                                     : avx512::kernel_table<Formulas>();
  }
#endif
  return baseline::kernel_table<Formulas>();
}

}  // namespace losskit::cpu
