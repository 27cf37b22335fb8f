// The public ops `losskit::NAME_loss`, made from the list of losses.
#pragma once

#include "formula/spec.h"
#include "losskit/losses.h"

namespace losskit::ops {

/// Calls the op that a parsed spec names.
at::Tensor call_spec(const formula::Spec& spec, const at::Tensor& input, const at::Tensor& target,
                     LossOptions options = {});

}  // namespace losskit::ops
