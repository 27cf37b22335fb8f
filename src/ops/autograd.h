#pragma once

#include "ops/call.h"

namespace losskit::ops {

/// The value of a checked call, attached to autograd if any of its tensors needs a gradient.
at::Tensor differentiable_loss(const Call& call);

}  // namespace losskit::ops
