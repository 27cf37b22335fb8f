// Gives a List of formulas all that they need: the built-in ones and users' alike.
#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include <string_view>
#include <vector>

#include "formula/describe.h"
#include "kernels/cpu/tile.h"
#include "losskit/formula/forms.h"
#include "ops/autograd.h"
#include "ops/loss_ops.h"
#include "ops/tensor/tensor_formula.h"

namespace losskit::ops {

template <class Formula>
struct LossFunction : torch::autograd::Function<LossFunction<Formula>> {
  static constexpr bool is_traceable = true;

  // The tensors are in `call` too; as arguments they become the node's inputs.
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& /*input*/,
                            const at::Tensor& /*target*/,
                            const std::optional<at::Tensor>& /*weight*/,
                            at::TensorList /*parameters*/, const Call& call) {
    return forward_pass(*context, call);
  }

  static std::vector<at::Tensor> backward(torch::autograd::AutogradContext* context,
                                          const std::vector<at::Tensor>& upstream) {
    return backward_pass(*context, upstream[0]);
  }
};

template <class Formula>
at::Tensor apply_function(const Call& call) {
  if constexpr (requires { typename Formula::Origin; }) {
    return apply_function<typename Formula::Origin>(call);
  } else {
    return LossFunction<Formula>::apply(call.input, call.target, std::optional(call.weight),
                                        at::TensorList(call.tensor_parameters), call);
  }
}

/// Returns true, to initialise a variable with.
template <class Formulas>
bool define_losses(std::string_view op_namespace) {
  using All = formula::WithForms<Formulas>;
  static constexpr auto kTensorFormulas =
      All::map([]<class Formula>() { return make_tensor_formula<Formula>(); });
  auto losses = All::map([]<class Formula>() {
    formula::LossInfo info = formula::describe<Formula>();
    info.apply_function = apply_function<Formula>;
    return info;
  });
  const cpu::KernelTable kernels = cpu::kernel_table<Formulas>();
  for (std::size_t i = 0; i < losses.size(); ++i) {
    losses[i].op_namespace = op_namespace;
    losses[i].kernels = kernels + i;
    losses[i].tensor_formula = &kTensorFormulas[i];
  }
  register_losses(losses);
  return true;
}

}  // namespace losskit::ops
