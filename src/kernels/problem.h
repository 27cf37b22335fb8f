// A loss evaluation as the kernels see it: pointers, sizes and strides.
#pragma once

#include <c10/core/ScalarType.h>
#include <c10/util/SmallVector.h>

#include <cstdint>
#include <optional>

#include "formula/catalog.h"
#include "kernels/label_coding.h"
#include "kernels/totals.h"

namespace losskit {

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

  formula::Values parameters{};
  Factors factors{};
  /// If false, the sum of the terms, `values` and `weight_gradient` are not computed.
  bool wants_value = true;
  Operand input{}, target{}, weight{}, upstream{};
  Operand values{}, input_gradient{}, target_gradient{}, weight_gradient{};
};

/// Those that are not left out.
c10::SmallVector<Operand*, 8> operands_of(Problem& problem);

/// Puts the dimensions in the input's memory order, and merges those that every operand allows.
/// There are at least two afterwards, of which the first has size 1.
void simplify_layout(Problem& problem);

}  // namespace losskit
