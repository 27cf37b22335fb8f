// An output activation, its coding of classes, and a loss taken through it.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string_view>

#include "formula/spec.h"
#include "losskit/losses.h"
#include "losskit/network.h"
#include "ops/call.h"

namespace losskit::ops {

/// How many classes the outputs tell apart.
constexpr std::int64_t count_classes(std::int64_t outputs) { return outputs == 1 ? 2 : outputs; }

/// An arange that can meet `like`: on its device and, for a subclass such as DTensor, of its kind.
at::Tensor count_from(std::int64_t first, const c10::SymInt& count, const at::Tensor& like,
                      at::ScalarType type);

at::Tensor activate(const at::Tensor& logits, Output output);

/// The class that logits [N, outputs] favour.
at::Tensor favoured_class(const at::Tensor& logits);

/// The targets [N, outputs] for class indices [N].
at::Tensor code_labels(const at::Tensor& labels, std::int64_t outputs, Output output,
                       at::ScalarType type);

/// Parses a spec and checks that it suits the output layer. A cross-entropy that does comes back
/// as "ce", which works on the logits.
formula::Spec parse_spec_for(std::string_view text, Output output, std::int64_t outputs);

/// The form of such a spec that takes the logits themselves, if it has one; the targets of that are
/// 0 and 1, also for tanh. `one_hot` promises that each target row is one label.
formula::Spec form_for_logits(const formula::Spec& spec, Output output, bool one_hot);

/// A call with `labels` set and no target yet. `spec` comes from form_for_logits.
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
