// A call as a Graph: its formula, with the weights, masks and reduction around it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ops/call.h"
#include "ops/tensor/tensor_formula.h"

namespace losskit::ops {

/// What will become of the ops: they just run, or a tracer or a tensor subclass takes them, or
/// autograd differentiates them.
enum class Use : std::uint8_t { eager, traced, differentiated };

struct Refusal {
  Expr holds;
  std::string message;
};

class RecordedLoss {
 public:
  /// An undefined `upstream` is a gradient that is yet to arrive. Equal calls record equal graphs.
  RecordedLoss(const Call& call, const at::Tensor& upstream, Use use);

  [[nodiscard]] Graph& graph() { return graph_; }
  [[nodiscard]] NodeId upstream() const { return upstream_leaf_; }

  /// In the type that is computed in, and with the axis of the outputs in the terms.
  NodeId result(Slot slot);
  /// Of the inputs that count, and of labels that nothing has checked yet.
  [[nodiscard]] std::vector<Refusal> refusals() const;

 private:
  Expr converted(NodeId leaf);
  Expr per_term(NodeId leaf);
  void record_target_and_weight();
  Expr reduction_scale();
  [[nodiscard]] TensorRow row() const;
  [[nodiscard]] TensorTerms evaluate() const;
  void choose_offset();
  void neutralise_masked_terms(const Expr& masked);

  const Call& call_;
  Use use_;
  Graph graph_;
  bool is_pooled_;
  TensorParameters parameters_;
  NodeId upstream_leaf_;
  Expr input_, upstream_, target_;
  Expr counts_ = 1;  // the weights, or a mask
  Expr weight_;      // what multiplies the terms
  Expr masked_by_weight_;
  Expr offset_;
  Expr absent_;       // masked in the value
  Expr hidden_;       // masked in the gradients
  Expr neutralised_;  // whose inputs have been replaced
  TensorTerms terms_;
  Expr mean_;  // the reduced terms
  Expr value_;
  Expr factor_;  // of an unweighted term's gradient
};

/// Numbers, unless `tensors` has one for each real parameter.
TensorParameters record_parameters(Graph& graph, const formula::LossInfo& loss,
                                   const formula::Values& values, at::TensorList tensors);

}  // namespace losskit::ops
