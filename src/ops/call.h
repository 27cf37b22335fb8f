// One checked call of a loss, as the ops hand it to one another.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "formula/catalog.h"
#include "formula/names.h"
#include "kernels/label_coding.h"
#include "losskit/losses.h"

template <>
inline constexpr std::array losskit::kNames<losskit::Reduction>{"none", "sum", "mean", "batchmean"};

namespace losskit::ops {

struct Call {
  const formula::LossInfo* loss = nullptr;
  at::Tensor input{};
  at::Tensor target{};
  at::Tensor weight{};  // may be undefined
  formula::Values values{};
  /// Empty, or a 0-d tensor for each real parameter, which then replaces its entry in `values`.
  std::vector<at::Tensor> tensor_parameters{};
  std::int64_t dim = -1;  // of the outputs; -1 for an element loss
  Reduction reduction = Reduction::mean;
  at::ScalarType result_type = at::kFloat;
  /// If set, `input` holds logits [N, C, ...] and `target` class labels [N, ...].
  std::optional<LabelCoding> labels{};
  /// Stands in for a `weight` of 0 at this label and 1 at the others. Only tensor ops take it.
  std::optional<std::int64_t> ignored_label{};

  /// All of the above that is not a tensor, but for which loss it is.
  using Settings = std::array<double, formula::kMostParameters + 8>;
  [[nodiscard]] Settings settings() const;
  void set(const Settings& settings);

  [[nodiscard]] at::ScalarType compute_type() const {
    return result_type == at::kDouble ? at::kDouble : at::kFloat;
  }
  /// Over the tensors that are defined.
  template <class Predicate>
  [[nodiscard]] bool any_tensor(Predicate holds) const {
    return holds(input) || holds(target) || (weight.defined() && holds(weight)) ||
           std::ranges::any_of(tensor_parameters, holds);
  }
  [[nodiscard]] c10::SymDimVector term_sizes() const;
  [[nodiscard]] c10::SymInt count_terms() const {
    return dim < 0 ? input.sym_numel() : input.sym_numel() / input.sym_size(dim);
  }
  /// What `batchmean` divides by.
  [[nodiscard]] c10::SymInt batch_size() const { return input.dim() == 0 ? 1 : input.sym_size(0); }
};

/// The places in Wanted and Results.
enum Slot : std::uint8_t { kValue, kInputGradient, kTargetGradient, kWeightGradient };
inline constexpr std::array kSlots{kValue, kInputGradient, kTargetGradient, kWeightGradient};

using Wanted = std::array<bool, 4>;
inline constexpr Wanted kValueOnly{true, false, false, false};
inline constexpr Wanted kInputGradientOnly{false, true, false, false};

/// Undefined where not wanted.
using Results = std::array<at::Tensor, 4>;

/// A value, and what the pass that took it has left for the input's gradient.
struct Begun {
  at::Tensor value;
  std::vector<at::Tensor> kept{};
};

/// Gives the value of a checked call.
using Implementation = at::Tensor (*)(const Call&);

/// That it is dense, real and on the input's device.
void check_tensor(const Call& call, const at::Tensor& tensor, std::string_view name);
void check_weight_shape(const at::Tensor& weight, c10::SymIntArrayRef terms,
                        std::string_view caller);

/// Checks the tensors, and settles `dim` and the result's type. Throws c10::ValueError or
/// c10::TypeError.
void complete_call(Call& call, std::optional<std::int64_t> dim);

/// The type of a loss's result: float32 for a half type under autocast.
at::ScalarType widened_by_autocast(at::ScalarType type, c10::DeviceType device);

}  // namespace losskit::ops
