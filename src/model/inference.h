// An Mlp's results when no gradient is wanted.
#pragma once

#include "losskit/mlp.h"

namespace losskit {

/// Whether nothing watches the call, be it autograd, autocast or a tracer, and all is on the CPU.
bool is_plain_inference(const MlpImpl& model, const at::Tensor& features);

/// MlpImpl::logits for such a call. Its memory does not grow with the rows, beyond the result.
at::Tensor infer_logits(const MlpImpl& model, const at::Tensor& features);

/// What MlpImpl::forward makes of the logits, computed in their type.
at::Tensor outputs_of(const MlpImpl& model, at::Tensor logits);

}  // namespace losskit
