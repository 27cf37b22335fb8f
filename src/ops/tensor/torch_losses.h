// The plain case of a loss that torch has too, through torch's fused ops. What they lack of the
// guarantees in docs/losses.md is added around them.
#pragma once

#include "ops/call.h"

namespace losskit::ops {

/// For an eager call.
bool suits_torch_loss(const Call& call);

// As begin_with_tensor_ops and finish_with_tensor_ops.
Begun begin_torch_loss(const Call& call);
at::Tensor finish_torch_loss(const Call& call, at::TensorList kept, const at::Tensor& upstream);

}  // namespace losskit::ops
