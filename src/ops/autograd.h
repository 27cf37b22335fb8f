#pragma once

#include "ops/call.h"

namespace torch::autograd {
struct AutogradContext;
}

namespace losskit::ops {

/// The value of a checked call, attached to autograd if any of its tensors needs a gradient.
at::Tensor differentiable_loss(const Call& call);

// The bodies of every LossFunction.
LOSSKIT_API at::Tensor forward_pass(torch::autograd::AutogradContext& context, const Call& call);
/// A gradient for each argument of LossFunction::forward.
LOSSKIT_API std::vector<at::Tensor> backward_pass(torch::autograd::AutogradContext& context,
                                                  const at::Tensor& upstream);

}  // namespace losskit::ops
