#pragma once

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/scalar_tensor.h>

namespace losskit::ops {

/// Whether the tensor's numbers lie in memory as they are, and no tracer or mode is watching.
inline bool is_plain(const at::Tensor& tensor) {
  return !tensor.is_neg() && !tensor._is_zerotensor() && !at::isTensorSubclassLike(tensor);
}

inline bool is_plain_cpu(const at::Tensor& tensor) { return tensor.is_cpu() && is_plain(tensor); }

/// `x.to(options)`. A plain number on the host is filled in, since a copy to a GPU would wait for
/// it.
inline at::Tensor moved_to(const at::Tensor& x, const at::TensorOptions& options) {
  const bool fills = !options.device().is_cpu() && x.dim() == 0 && is_plain_cpu(x) &&
                     !(x.requires_grad() && at::GradMode::is_enabled()) && !x._fw_grad(0).defined();
  return fills ? at::scalar_tensor(x.item(), options) : x.to(options);
}

}  // namespace losskit::ops
