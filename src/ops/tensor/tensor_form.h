// The formulas as tensor ops. They serve devices without fused kernels, compilers, tensor
// subclasses, and whatever has to differentiate further than the hand-written gradient goes.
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

/// For an eager call. Does all the work of the input's gradient that needs no incoming gradient,
/// while it can share the value's.
Begun begin_with_tensor_ops(const Call& call);

/// The input's gradient. It leaves what was kept as it is.
at::Tensor finish_with_tensor_ops(const Call& call, at::TensorList kept,
                                  const at::Tensor& upstream);

at::Tensor curve_tensor_form(const at::Tensor& r, const formula::Spec& spec, Curve curve);

}  // namespace losskit::ops
