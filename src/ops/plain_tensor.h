#pragma once

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/core/Tensor.h>

namespace losskit::ops {

/// Whether the tensor's numbers lie in memory as they are, and no tracer or mode is watching.
inline bool is_plain(const at::Tensor& tensor) {
  return !tensor.is_neg() && !tensor._is_zerotensor() && !at::isTensorSubclassLike(tensor);
}

inline bool is_plain_cpu(const at::Tensor& tensor) { return tensor.is_cpu() && is_plain(tensor); }

}  // namespace losskit::ops
