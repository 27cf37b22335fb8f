// A loss evaluation as the CPU kernels see it: pointers, sizes and strides.
#pragma once

#include <c10/core/ScalarType.h>
#include <c10/util/SmallVector.h>

#include <cstdint>
#include <optional>

#include "formula/catalog.h"
#include "kernels/cpu/tile.h"

namespace losskit::cpu {

using Extents = c10::SmallVector<std::int64_t, 6>;

/// An array of any real type and layout. Strides count elements; null data leaves it out.
struct Operand {
  void* data = nullptr;
  c10::ScalarType type = c10::ScalarType::Undefined;
  Extents strides{};               // for each dimension of the terms
  std::int64_t output_stride = 0;  // between the outputs of a sample
};

struct Problem {
  const formula::LossInfo* loss = nullptr;
  bool in_double = false;    // whether to compute in double or in float
  Extents sizes{};           // of the terms
  std::int64_t outputs = 1;  // at least 1

  /// If set, `input` holds logits and `target` a class label per term. An element loss is then
  /// summed over the outputs.
  std::optional<LabelCoding> labels{};

  // As in Tile:
  formula::Values parameters{};
  double scale = 1;
  double offset = 0;
  double baseline = 0;
  bool wants_value = true;
  Operand input{}, target{}, weight{}, upstream{};
  Operand values{}, input_gradient{}, target_gradient{}, weight_gradient{};
};

enum class Kernel : std::uint8_t { loss, curves, sum_input };

/// Runs on LibTorch's threads. The result does not depend on their number.
Totals run(Kernel kernel, Problem problem);

}  // namespace losskit::cpu
