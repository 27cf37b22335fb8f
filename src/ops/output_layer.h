// An output activation, its coding of classes, and a loss taken through it.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "formula/spec.h"
#include "losskit/losses.h"
#include "losskit/network.h"
#include "ops/call.h"

namespace losskit::ops {

/// How many classes the outputs tell apart.
constexpr std::int64_t count_classes(std::int64_t outputs) { return outputs == 1 ? 2 : outputs; }

at::Tensor activate(const at::Tensor& logits, Output output);

/// From the gradient in the activations to that in the logits.
at::Tensor pull_back(const at::Tensor& activations, const at::Tensor& gradient, Output output);

/// The class that logits [N, outputs] favour.
at::Tensor favoured_class(const at::Tensor& logits);

/// Throws c10::ValueError, naming the first row whose label the outputs cannot express. Returns
/// whether any label is the ignored one, or may be.
bool check_labels(const at::Tensor& labels, std::int64_t outputs, std::string_view caller,
                  std::optional<std::int64_t> ignored = {});

/// The targets [N, outputs] for class indices [N].
at::Tensor code_labels(const at::Tensor& labels, std::int64_t outputs, Output output,
                       at::ScalarType type);

/// Parses a spec and checks that it suits the output layer. A cross-entropy that does comes back
/// as "ce", which works on the logits.
formula::Spec parse_spec_for(std::string_view text, Output output, std::int64_t outputs);

/// "ce" as a loss of the logits. Its targets are 0 and 1, also for tanh.
formula::Spec cross_entropy_of_logits(Output output);

/// A call with `labels` set and no target yet. `spec` comes from parse_spec_for.
Call call_from_logits(const at::Tensor& logits, const formula::Spec& spec, Output output,
                      Reduction reduction);

/// What the labels of such a call stand for, with the shape of its logits.
at::Tensor coded_targets(const Call& call);

/// Such a call as an ordinary one, of its activations against the given targets.
Call with_targets(Call call, const at::Tensor& targets);

/// The mean loss of logits [N, outputs] against coded targets, both float32 or float64.
at::Tensor loss_of_logits(const at::Tensor& logits, const at::Tensor& targets,
                          const formula::Spec& spec, Output output, const at::Tensor& weight);

}  // namespace losskit::ops
