#include "ops/tensor/torch_losses.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_log_softmax_backward_data.h>
#include <ATen/ops/binary_cross_entropy.h>
#include <ATen/ops/binary_cross_entropy_backward.h>
#include <ATen/ops/huber_loss.h>
#include <ATen/ops/huber_loss_backward.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/mse_loss_backward.h>
#include <ATen/ops/nll_loss_backward.h>
#include <ATen/ops/nll_loss_forward.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/threshold_backward.h>

#include "formula/message.h"
#include "ops/plain_tensor.h"
#include "ops/tracing.h"

namespace losskit::ops {
namespace {

using Op = formula::TorchLoss::Op;

at::Reduction::Reduction torch_reduction(const Call& call) {
  if (call.reduction == Reduction::none) {
    return at::Reduction::None;
  }
  return call.reduction == Reduction::mean ? at::Reduction::Mean : at::Reduction::Sum;
}

at::Tensor with_factor(const Call& call, const at::Tensor& x) {
  const double rows = call.reduction == Reduction::batchmean ? call.batch_size().expect_int() : 1;
  const double factor = call.loss->torch_loss->factor / rows;
  return factor == 1 ? x : x * factor;
}

/// torch's op takes a NaN for a probability out of range, and on a GPU that ends the process.
at::Tensor binary_cross_entropy(const Call& call, const at::Tensor& y, const at::Tensor& t) {
  const auto [lowest_y, highest_y] = y.aminmax();
  const auto [lowest_t, highest_t] = t.aminmax();
  const at::Tensor extremes = at::stack({lowest_y, highest_y, lowest_t, highest_t});
  const at::Tensor zero_or_nan = extremes.dist(extremes.clamp(0, 1), 1);
  refuse_if(zero_or_nan > 0, formatted("{}: {}", call.loss->op_name(), call.loss->requirement));
  return zero_or_nan +
         at::binary_cross_entropy(y.nan_to_num(), t.nan_to_num(), {}, torch_reduction(call));
}

/// x, or 0 where `keep` is not positive. Unlike `where`, it needs no op to make a mask or a zero.
at::Tensor zero_unless(const at::Tensor& keep, const at::Tensor& x) {
  return at::threshold_backward(x, keep, 0);
}

}  // namespace

bool suits_torch_loss(const Call& call) {
  const auto& twin = call.loss->torch_loss;
  if (!twin || call.weight.defined() || !call.tensor_parameters.empty() ||
      call.input.numel() == 0) {
    return false;
  }
  if (twin->op == Op::cross_entropy) {
    return call.ignored_label && call.labels->off == 0 && call.input.dim() == 2;
  }
  return !call.labels && call.target.device() == call.input.device() &&
         (twin->op != Op::binary_cross_entropy || call.reduction != Reduction::none);
}

Begun begin_torch_loss(const Call& call) {
  // Autocast refuses binary_cross_entropy, even in float32.
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const Op op = call.loss->torch_loss->op;
  const auto reduction = torch_reduction(call);
  Begun begun;
  if (op == Op::cross_entropy) {
    const at::Tensor logarithms = call.input.log_softmax(1, call.compute_type());
    const auto [value, count] =
        at::nll_loss_forward(logarithms, call.target, {}, reduction, *call.ignored_label);
    begun = {reduction == at::Reduction::Mean ? zero_unless(count, value) : value,
             {logarithms, count}};
  } else {
    const at::Tensor y = call.input.to(call.compute_type());
    const at::Tensor t = call.target.to(call.compute_type());
    begun.value = op == Op::mse     ? at::mse_loss(y, t, reduction)
                  : op == Op::huber ? at::huber_loss(y, t, reduction, call.values[0])
                                    : binary_cross_entropy(call, y, t);
  }
  begun.value = with_factor(call, begun.value).to(call.result_type);
  return begun;
}

at::Tensor finish_torch_loss(const Call& call, at::TensorList kept, const at::Tensor& upstream) {
  const Op op = call.loss->torch_loss->op;
  const auto reduction = torch_reduction(call);
  const at::Tensor factor =
      with_factor(call, moved_to(upstream, call.input.options().dtype(call.compute_type())));
  at::Tensor gradient;
  at::Tensor hidden = factor.logical_not();
  if (op == Op::cross_entropy) {
    const at::Tensor& logarithms = kept[0];
    gradient = at::_log_softmax_backward_data(
        at::nll_loss_backward(factor, logarithms, call.target, {}, reduction, *call.ignored_label,
                              kept[1]),
        logarithms, 1, call.compute_type());
    hidden = (call.target == *call.ignored_label).logical_or_(hidden).unsqueeze(1);
  } else {
    const at::Tensor y = call.input.to(call.compute_type());
    const at::Tensor t = call.target.to(call.compute_type());
    gradient = op == Op::mse     ? at::mse_loss_backward(factor, y, t, reduction)
               : op == Op::huber ? at::huber_loss_backward(factor, y, t, reduction, call.values[0])
                                 : at::binary_cross_entropy_backward(factor, y, t, {}, reduction);
  }
  return gradient.masked_fill_(hidden, 0).to(call.input.scalar_type());
}

}  // namespace losskit::ops
