#include "ops/tensor/graph.h"

#include <ATen/ExpandUtils.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/addcdiv.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/div.h>
#include <ATen/ops/rsub.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <bit>

namespace losskit::ops {

using Kind = Node::Kind;

// NOLINTBEGIN(misc-no-recursion): as deep as a formula is long
class Graph::Run {
 public:
  Run(const Graph& graph, std::span<const NodeId> results, std::span<const NodeId> planned)
      : graph_(graph), values_(graph.nodes_.size()) {
    for (const auto& [id, tensor] : graph.given_) {
      values_[id] = tensor;
    }
    uses_ = count_uses(results);
    planned_uses_ = count_uses(planned);
  }

  const at::Tensor& get(NodeId id) {
    if (!values_[id].defined()) {
      values_[id] = compute(graph_[id]);
    }
    return values_[id];
  }

 private:
  /// The operands of one op. They count as used once that has run.
  class Taken {
   public:
    Taken(Run& run, std::initializer_list<NodeId> ids) : run_(run), ids_(ids) {
      for (const NodeId id : ids) {
        tensors_.push_back(id == kNoNode ? at::Tensor() : run.get(id));
      }
    }
    ~Taken() {
      for (const NodeId id : ids_) {
        if (id != kNoNode && --run_.uses_[id] == 0) {
          run_.values_[id].reset();
        }
      }
    }
    Taken(const Taken&) = delete;
    Taken& operator=(const Taken&) = delete;

    at::Tensor& operator[](std::size_t place) { return tensors_[place]; }

    /// Whether this operand is of no use afterwards, and has the shape of the result.
    [[nodiscard]] bool may_overwrite(std::size_t place) const {
      const NodeId id = ids_[place];
      const Graph& graph = run_.graph_;
      return graph.eager_ && id != kNoNode && run_.uses_[id] == 1 && graph[id].kind != Kind::view &&
             !graph.given_.contains(id) && std::ranges::all_of(tensors_, [&](const at::Tensor& x) {
               return !x.defined() || at::is_expandable_to(x.sizes(), tensors_[place].sizes());
             });
    }

   private:
    Run& run_;
    c10::SmallVector<NodeId, 3> ids_;
    c10::SmallVector<at::Tensor, 3> tensors_;
  };

  [[nodiscard]] std::vector<int> count_uses(std::span<const NodeId> results) const {
    std::vector<int> uses(values_.size());
    for (const NodeId id : results) {
      ++uses[id];
    }
    // A node comes after its operands.
    for (auto id = static_cast<NodeId>(uses.size()); id-- > 0;) {
      for (const NodeId operand : graph_[id].operands) {
        if (uses[id] > 0 && !values_[id].defined() && operand != kNoNode) {
          ++uses[operand];
        }
      }
    }
    return uses;
  }

  /// Torch refuses a number that overflows the tensor's type.
  [[nodiscard]] at::Scalar scalar(double x) const {
    return graph_.is_in_float() ? static_cast<float>(x) : x;
  }

  const at::Tensor& constant(double x) {
    at::Tensor& tensor = constants_[std::bit_cast<std::uint64_t>(x)];
    if (!tensor.defined()) {
      tensor = at::scalar_tensor(scalar(x), graph_.options_);
    }
    return tensor;
  }

  /// Whether the node is a product or quotient that only one sum needs.
  [[nodiscard]] bool joins_its_sum(NodeId id, double factor) const {
    const Kind kind = graph_[id].kind;
    return graph_.eager_ && (kind == Kind::product || kind == Kind::quotient) && uses_[id] == 1 &&
           planned_uses_[id] <= 1 && !values_[id].defined() && is_moderate(factor);
  }

  /// base + factor × a product or quotient, in one pass. `number` stands for a missing base.
  at::Tensor add_in_one_pass(NodeId base, double number, NodeId id, double factor) {
    const Node node = graph_[id];
    Taken in(*this, {base, node.operands[0], node.operands[1]});
    const at::Tensor& start = base == kNoNode ? constant(number) : in[0];
    if (node.kind == Kind::quotient) {
      return at::addcdiv(start, in[1], in[2], factor);
    }
    return in.may_overwrite(2) ? at::addcmul_out(in[2], start, in[1], in[2], factor)
                               : at::addcmul(start, in[1], in[2], factor);
  }

  at::Tensor affine(const Node& node) {
    const NodeId id = node.operands[0];
    if (id == kNoNode) {
      return at::scalar_tensor(scalar(node.b), graph_.options_);
    }
    if (node.extent == Extent::element && joins_its_sum(id, node.a)) {
      return add_in_one_pass(kNoNode, node.b, id, node.a);
    }
    Taken in(*this, {id});
    if (node.b == 0) {
      return in.may_overwrite(0) ? in[0].mul_(scalar(node.a)) : in[0] * scalar(node.a);
    }
    return node.a == 1 ? in[0] + scalar(node.b) : at::rsub(in[0], scalar(node.b), scalar(-node.a));
  }

  at::Tensor add(const Node& node) {
    if (joins_its_sum(node.operands[1], node.a)) {
      return add_in_one_pass(node.operands[0], 0, node.operands[1], node.a);
    }
    Taken in(*this, {node.operands[0], node.operands[1]});
    if (in.may_overwrite(0)) {
      return in[0].add_(in[1], node.a);
    }
    return node.a == 1 ? in[0] + in[1] : node.a == -1 ? in[0] - in[1] : in[0].add(in[1], node.a);
  }

  at::Tensor multiply_or_divide(const Node& node) {
    Taken in(*this, {node.operands[0], node.operands[1]});
    if (node.kind == Kind::quotient) {
      return in.may_overwrite(1) ? at::div_out(in[1], in[0], in[1]) : in[0] / in[1];
    }
    return in.may_overwrite(1) ? in[1].mul_(in[0]) : in[0] * in[1];
  }

  at::Tensor choose(const Node& node) {
    const auto [condition, if_true, if_false] = node.operands;
    Taken in(*this, {if_true, if_false, condition});
    if (if_true == kNoNode && in.may_overwrite(1)) {
      return in[1].masked_fill_(in[2], scalar(node.a));
    }
    return at::where(in[2], if_true == kNoNode ? constant(node.a) : in[0],
                     if_false == kNoNode ? constant(node.b) : in[1]);
  }

  at::Tensor compute(const Node& node) {
    switch (node.kind) {
      case Kind::affine:
        return affine(node);
      case Kind::sum:
        return add(node);
      case Kind::product:
      case Kind::quotient:
        return multiply_or_divide(node);
      case Kind::choice:
        return choose(node);
      default:
        Taken in(*this, {node.operands[0], node.operands[1]});
        return node.kernel({graph_, in[0], in[1], scalar(node.a), scalar(node.b)});
    }
  }

  const Graph& graph_;
  std::vector<at::Tensor> values_;
  std::vector<int> uses_;  // that are yet to come
  std::vector<int> planned_uses_;
  std::map<std::uint64_t, at::Tensor> constants_;
};
// NOLINTEND(misc-no-recursion)

NodeId Graph::find(const Node& node) const {
  const auto found = std::ranges::find(nodes_, node);
  return found == nodes_.end() ? kNoNode : static_cast<NodeId>(found - nodes_.begin());
}

NodeId Graph::add(const Node& node) {
  if (const NodeId id = find(node); id != kNoNode) {
    return id;
  }
  nodes_.push_back(node);
  return static_cast<NodeId>(nodes_.size() - 1);
}

NodeId Graph::add_leaf(const at::Tensor& tensor, Extent extent) {
  nodes_.push_back({.kind = Kind::leaf, .extent = extent});
  const auto id = static_cast<NodeId>(nodes_.size() - 1);
  give(id, tensor);
  return id;
}

std::vector<at::Tensor> Graph::run(std::span<const NodeId> results,
                                   std::span<const NodeId> planned) {
  Run run(*this, results, planned);
  std::vector<at::Tensor> tensors;
  for (const NodeId id : results) {
    tensors.push_back(run.get(id));
  }
  return tensors;
}

std::vector<NodeId> Graph::needed_after(NodeId late, NodeId result) const {
  // A node comes after its operands.
  std::vector<bool> waits(result + 1);
  for (NodeId id = 0; id <= result; ++id) {
    waits[id] = id == late || std::ranges::any_of(nodes_[id].operands, [&](NodeId operand) {
                  return operand != kNoNode && waits[operand];
                });
  }
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  std::vector<NodeId> kept;
  for (NodeId id = result; id >= 0; --id) {
    const Node& node = nodes_[id];
    // The caller keeps the leaves anyway.
    if (needed[id] && (waits[id] || node.kind == Kind::view || node.kind == Kind::cheap ||
                       node.kind == Kind::leaf)) {
      for (const NodeId operand : node.operands) {
        if (operand != kNoNode) {
          needed[operand] = true;
        }
      }
    } else if (needed[id]) {
      kept.push_back(id);
    }
  }
  return kept;
}

}  // namespace losskit::ops
