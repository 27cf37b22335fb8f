// Tensor ops that are recorded first and run later, so that only those that a result needs run at
// all, each once, and neighbours can share a pass over memory.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace losskit::ops {

/// What a tensor has an entry for. The axis of the outputs always stays, at size 1 if need be.
enum class Extent : std::uint8_t { batch, sample, element };

class Graph;

/// What a node's kernel gets.
struct Operands {
  const Graph& graph;
  at::Tensor x, y;
  at::Scalar a, b;
};

using NodeId = int;
inline constexpr NodeId kNoNode = -1;

struct Node {
  /// Those that the graph or the simplifying rules look for.
  enum class Kind : std::uint8_t {
    other,
    view,      // its result may be an operand's memory
    cheap,     // cheaper to compute again than to keep
    leaf,      // has no kernel, and is given its tensor
    affine,    // a x + b
    sum,       // x + a y
    product,   // x y
    quotient,  // x/y
    choice,    // x ? y : z, in which a stands for a missing y, and b for a missing z
    clamp,     // x within [a, b]
    below,     // x < a
    above,     // x > a
    either,    // x | y
    exp,
    row_sum,
    through_log_softmax,  // from the gradient x in the log-softmax y to that in its logits
  };

  Kind kind = Kind::other;
  /// Null for the kinds from `leaf` to `choice`, which the graph itself knows.
  at::Tensor (*kernel)(const Operands&) = nullptr;
  std::array<NodeId, 3> operands{kNoNode, kNoNode, kNoNode};
  double a = 0, b = 0;
  Extent extent = Extent::batch;

  bool operator==(const Node&) const = default;
};

class Graph {
 public:
  /// `dim` is the axis of `input`'s outputs, or -1. If `eager`, nothing will differentiate, trace
  /// or shard the ops, and so they are chosen for the least traffic, and may work in place.
  Graph(const at::Tensor& input, at::ScalarType compute_type, std::int64_t dim, bool eager)
      : input_(input), options_(input.options().dtype(compute_type)), dim_(dim), eager_(eager) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  [[nodiscard]] const at::Tensor& input() const { return input_; }
  [[nodiscard]] const at::TensorOptions& options() const { return options_; }
  [[nodiscard]] std::int64_t dim() const { return dim_; }
  [[nodiscard]] bool is_eager() const { return eager_; }
  [[nodiscard]] bool is_in_float() const { return options_.dtype() == at::kFloat; }
  [[nodiscard]] Node operator[](NodeId id) const { return nodes_[id]; }

  /// An equal node is recorded only once.
  NodeId add(const Node& node);
  /// kNoNode unless it has been recorded.
  [[nodiscard]] NodeId find(const Node& node) const;
  /// The tensor may be undefined, if no run needs it.
  NodeId add_leaf(const at::Tensor& tensor, Extent extent);

  /// Frees each intermediate result after its last use. Fusing ops changes their rounding, and so
  /// they are fused only as they would be if the results were those `planned`.
  std::vector<at::Tensor> run(std::span<const NodeId> results,
                              std::span<const NodeId> planned = {});

  /// The nodes to keep, so that `result` can be finished once the leaf `late` is known.
  [[nodiscard]] std::vector<NodeId> needed_after(NodeId late, NodeId result) const;
  void give(NodeId id, const at::Tensor& tensor) { given_[id] = tensor; }

 private:
  class Run;

  at::Tensor input_;
  at::TensorOptions options_;
  std::int64_t dim_;
  bool eager_;
  std::vector<Node> nodes_;
  std::map<NodeId, at::Tensor> given_;
};

/// Whether a factor is so near 1 that it may be applied earlier or later than a formula says. That
/// matters only to results within two decades of overflow or underflow.
inline bool is_moderate(double factor) {
  constexpr double kLargest = 64;
  return std::abs(factor) <= kLargest && std::abs(factor) >= 1 / kLargest;
}

}  // namespace losskit::ops
