// Checks of training data, and views of it for the code that takes pointers.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <string>

#include "losskit/network.h"
#include "model/scaling.h"

namespace losskit::train {

/// Checks that there are rows, as many targets as rows, and no NaN or infinity but for missing
/// features if allowed. `prefix` goes before the arguments' names in errors.
void check_rows(const at::Tensor& features, const at::Tensor& targets, const std::string& prefix,
                bool allow_missing = false);

/// Class indices as int64 [N]. Whole numbers in a floating type, and a column [N, 1], will do.
at::Tensor as_labels(const at::Tensor& targets, const std::string& name);

void check_several_classes(const at::Tensor& labels);

/// Checks targets against the output layer: gives labels [N], or regression targets [N, outputs].
at::Tensor as_targets(const at::Tensor& targets, Output output, std::int64_t outputs,
                      const std::string& name);

/// On the CPU, contiguous, and float32 or float64. Copies only if it must.
at::Tensor as_matrix(const at::Tensor& tensor);

/// Of a result of as_matrix, which must outlive it.
MatrixView view_of(const at::Tensor& matrix);

/// Of a contiguous int64 CPU tensor; empty if that is undefined.
std::span<const std::int64_t> span_of(const at::Tensor& indices);

}  // namespace losskit::train
