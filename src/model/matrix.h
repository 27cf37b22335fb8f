// Tensors as the code that takes pointers needs them.
#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/cpu/layer.h"

namespace losskit {

/// On the CPU, contiguous, and float32 or float64. Copies only if it must.
inline at::Tensor as_matrix(const at::Tensor& tensor) {
  const bool fits_float = tensor.is_floating_point() && tensor.scalar_type() != at::kDouble;
  return tensor.detach()
      .to(at::kCPU, fits_float ? at::kFloat : at::kDouble)
      .resolve_neg()
      .contiguous();
}

/// Of a result of as_matrix, which must outlive the view.
inline cpu::MatrixView view_of(const at::Tensor& matrix) {
  return {matrix.const_data_ptr(), matrix.scalar_type() == at::kDouble, matrix.size(1)};
}

}  // namespace losskit
