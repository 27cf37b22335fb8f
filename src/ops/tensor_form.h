// The formulas as tensor ops. They serve devices without fused kernels, and whatever has to
// differentiate further than the hand-written gradient goes.
#pragma once

#include "formula/spec.h"
#include "ops/call.h"
#include "ops/fused.h"

namespace losskit::ops {

/// As evaluate_fused, but every result is differentiable.
Results evaluate_tensor_form(const Call& call, const at::Tensor& upstream, const Wanted& wanted);

at::Tensor tensor_form_loss(const Call& call);

/// As evaluate_tensor_form with fewer ops, for results that will not be differentiated.
Results evaluate_with_tensor_ops(const Call& call, const at::Tensor& upstream,
                                 const Wanted& wanted);

at::Tensor curve_tensor_form(const at::Tensor& r, const formula::Spec& spec, Curve curve);

/// Whether the tensor is under a torch.func transform, or carries a forward-mode tangent. A C++
/// autograd Function supports neither.
bool is_transformed(const at::Tensor& tensor);

}  // namespace losskit::ops
