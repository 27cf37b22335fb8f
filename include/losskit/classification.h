#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string_view>

#include "losskit/api.h"
#include "losskit/losses.h"
#include "losskit/network.h"

namespace losskit {

struct ClassificationOptions {
  Output output = Output::softmax;
  Reduction reduction = Reduction::mean;
  // As in torch's cross_entropy:
  at::Tensor weight{};  ///< of each class
  std::int64_t ignore_index = -100;
  double label_smoothing = 0;
};

/// Any loss from logits [N, C, ...], and either class indices [N, ...] or probabilities
/// [N, C, ...], which may be multi-hot integers. It applies the output activation, codes the labels
/// to match, and takes the loss that `spec` names, all in one pass. "ce" is the cross-entropy that
/// fits the output; it works on the logits, so it keeps its gradient where the activation
/// saturates.
LOSSKIT_API at::Tensor classification_loss(const at::Tensor& logits, const at::Tensor& labels,
                                           std::string_view spec = "ce",
                                           const ClassificationOptions& options = {});

}  // namespace losskit
