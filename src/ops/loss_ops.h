// The public ops `losskit::NAME_loss`, made from the list of losses.
#pragma once

#include <span>

#include "formula/spec.h"
#include "losskit/losses.h"

namespace losskit::ops {

/// Adds losses and their forms to the catalog, and defines an op for each listed one.
LOSSKIT_API void register_losses(std::span<const formula::LossInfo> losses);

/// Calls the op that a parsed spec names.
at::Tensor call_spec(const formula::Spec& spec, const at::Tensor& input, const at::Tensor& target,
                     LossOptions options = {});

}  // namespace losskit::ops
