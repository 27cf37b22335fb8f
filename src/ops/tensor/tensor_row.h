// A formula's Row (see formula/evaluate.h) for all terms at once.
#pragma once

#include <optional>

#include "kernels/label_coding.h"
#include "losskit/formula/smf.h"
#include "ops/tensor/expr.h"
#include "ops/tensor/shortcuts.h"

namespace losskit::ops {

// Over the graph's axis of outputs.
LOSSKIT_API Expr sum_outputs(Graph& graph, const Expr& x);
LOSSKIT_API Expr largest_output(const Expr& x);
LOSSKIT_API Expr place_of_largest_output(const Expr& x);
LOSSKIT_API Expr output_at(const Expr& x, const Expr& place);

Expr detached(const Expr& x);

class LOSSKIT_API TensorRow {
 public:
  using Number = Expr;

  /// Without `per_sample`, each element is a row.
  TensorRow(const Expr& input, const Expr& target, bool per_sample);
  /// The input is the logits' activation, and the target the coding of each sample's label. The
  /// labels must be in range.
  TensorRow(const Expr& logits, const Expr& labels, const LabelCoding& coding, bool per_sample);

  [[nodiscard]] const Expr& input() const { return input_; }
  [[nodiscard]] const Expr& target() const { return target_; }

  /// From the gradient in the input to that in the logits, if those are another thing.
  [[nodiscard]] Expr pull_back(const Expr& gradient) const;

  template <class Function>
  [[nodiscard]] auto map(const Function& function) const {
    return function(input_, target_, output_numbers_);
  }

  template <class Function>
  [[nodiscard]] Expr sum(Function function) const {
    return per_sample_ ? sum_outputs(input_.graph(), map(function)) : map(function);
  }

  /// It has no gradient: formulas use it only to keep numbers in range.
  template <class Function>
  [[nodiscard]] Expr max(Function function) const {
    return largest_output(map(function));
  }

  template <class Function>
  [[nodiscard]] Expr argmax(Function function) const {
    return place_of_largest_output(map(function));
  }

 private:
  friend class TensorSoftmax;

  Expr input_;
  Expr target_;
  Expr output_numbers_;
  bool per_sample_;
  std::optional<Expr> labels_;
  LabelCoding coding_;
};

/// As formula::Softmax, on torch's fused ops.
class LOSSKIT_API TensorSoftmax {
 public:
  explicit TensorSoftmax(const TensorRow& row);

  [[nodiscard]] Expr probability(const Expr& /*z*/) const { return exp(logarithm_); }
  [[nodiscard]] Expr logarithm(const Expr& /*z*/) const { return logarithm_; }
  [[nodiscard]] Expr cross_entropy(const TensorRow& row, const Expr& mass) const;
  [[nodiscard]] Expr pull_back(const Expr& z, const Expr& in_logarithm, const Expr& total) const;

 private:
  Expr logarithm_;
};

inline TensorSoftmax softmax_of(const TensorRow& row) { return TensorSoftmax(row); }

/// Overloads that of formula/smf.h, and reads just the two outputs. No NaN is missed if they come
/// from `argmax`, since torch's picks a NaN first.
template <class Function>
Expr contrast(const TensorRow& row, const Expr& first, const Expr& second, Function function) {
  const auto at = [&](const Expr& place) {
    return function(output_at(row.input(), place), output_at(row.target(), place));
  };
  return row.input().is_eager() ? at(first) - at(second)
                                : formula::contrast(row, first, second, function);
}

}  // namespace losskit::ops
