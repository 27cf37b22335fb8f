// The boundary between the host's compiler and the GPU's: the arguments of the loss kernels.
#pragma once

#include <torch/headeronly/core/ScalarType.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "kernels/label_coding.h"
#include "kernels/totals.h"
#include "losskit/formula/evaluate.h"

namespace losskit::gpu {

inline constexpr int kThreads = 256;
inline constexpr int kWarp = 32;
/// What a sum over a block takes of shared memory, from its start.
inline constexpr int kReduceBytes = kThreads / kWarp * sizeof(Totals);
/// The neighbouring columns that a thread moves at once.
inline constexpr int kPack = 4;
/// A thread keeps this many packs of a sample in its registers.
inline constexpr int kHeldPacks = 2;
inline constexpr int kMostRowDims = 6;

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Kernels see a matrix. A row is a sample or, for an element loss, a run of its terms.
struct Shape {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  /// The dimensions that a row's number stands for, the innermost first.
  int row_dims = 0;
  std::array<std::int64_t, kMostRowDims> sizes{};
};

/// A matrix of any real type and layout. Strides count elements; null data leaves it out.
struct Array {
  void* data = nullptr;
  c10::ScalarType type = c10::ScalarType::Undefined;
  /// Every whole pack is contiguous, and aligned to its size.
  bool packed = false;
  /// Row r starts at r × strides[0].
  bool evenly_spaced = true;
  std::int64_t column_stride = 0;
  std::array<std::int64_t, kMostRowDims> strides{};
};

/// A value that the host knows, unless an earlier kernel has left it on the device.
template <class T>
struct Known {
  T on_host{};
  const T* on_device = nullptr;

  [[nodiscard]] LOSSKIT_HOST_DEVICE T get() const {
    return on_device != nullptr ? *on_device : on_host;
  }
};

/// A number, unless `data` points to one on the device.
struct Parameter {
  double value = 0;
  const void* data = nullptr;
  c10::ScalarType type = c10::ScalarType::Undefined;
};

/// One pass over the terms. The operands are those of a Problem.
struct LossLaunch {
  Shape shape;
  int blocks = 1;
  /// The threads that share a sample: a power of two. 0 if each element is a term.
  int group = 0;
  /// The input and target are float32 or a half type, in contiguous rows. Rows are evenly spaced,
  /// and only the input gets a gradient. A sample fits its group's registers. Elements are one row,
  /// and have no weight, `upstream` or `values`.
  bool is_usual = false;
  std::array<Parameter, formula::kMostParameters> parameters{};
  Known<Factors> factors;
  /// Does nothing if the offset is 0, since the pass before has left the same totals.
  bool only_with_offset = false;
  bool wants_value = true;
  bool from_labels = false;
  LabelCoding coding;

  Array input, target, weight, upstream;
  Array values, input_gradient, target_gradient, weight_gradient;
  Totals* partial_totals = nullptr;  // for each block; may be null
};

/// What to make of the totals of a pass.
enum class Conclusion : std::uint8_t {
  weights,  // they are the weights of a mean
  offset,   // choose that of a log-mean loss
  pool,     // the value of a log-mean loss
  total,    // the value of any other
};

struct ConcludeLaunch {
  Conclusion conclusion;
  const Totals* partial_totals;
  int blocks;
  Known<Factors> factors;
  Factors* new_factors;
  Parameter number;  // the terms that share a weight, or τ
  Array value;       // one element
};

/// Multiplies a dense gradient, in place, by one number on the device.
struct RescaleLaunch {
  Array gradient;
  std::int64_t size;
  Parameter factor;
};

/// Asserts that each label is a class or ignored, and marks the classes.
struct LabelsLaunch {
  const std::int64_t* labels;
  std::int64_t size;
  std::int64_t classes;
  std::int64_t ignored;
  bool* counted;
};

using LossKernel = void (*)(const LossLaunch&);

/// Each launches on the current stream of the current device.
struct LossKernels {
  /// For the library's own losses and forms, by their place in the catalog.
  std::span<const LossKernel> losses;
  LossKernel sum_input;
  void (*rescale)(const RescaleLaunch&);
};

/// Those that compute in T.
template <class T>
struct KernelsIn : LossKernels {};

struct CommonKernels {
  void (*conclude)(const ConcludeLaunch&);
  void (*count_labels)(const LabelsLaunch&);
};

/// The grid depends on the work alone, so that every GPU adds in the same order.
constexpr int count_blocks(std::int64_t threads, std::int64_t most = 4096) {
  const std::int64_t blocks = divide_up(threads, kThreads);
  return static_cast<int>(blocks < 1 ? 1 : std::min(blocks, most));
}

}  // namespace losskit::gpu
