// The losses as modules, in the style of torch::nn.
//
//   losskit::nn::ExpLoss criterion(2.0, {.reduction = losskit::Reduction::sum});
//   criterion(input, target).backward();
#pragma once

#include <ATen/ops/zeros.h>
#include <torch/nn/cloneable.h>
#include <torch/nn/module.h>
#include <torch/nn/modules/common.h>
#include <torch/nn/modules/container/any_module_holder.h>
#include <torch/nn/pimpl.h>

#include <cstddef>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "losskit/classification.h"
#include "losskit/formula/list.h"
#include "losskit/losses.h"

namespace losskit::nn {

/// Tensors among the parameters and options are registered, so they follow `to` and are saved. A
/// parameter that requires grad is among `parameters()`.
template <class Formula>
class LossImpl : public torch::nn::Cloneable<LossImpl<Formula>> {
 public:
  explicit LossImpl(std::vector<Real> arguments = {}, LossOptions loss_options = {})
      : options(std::move(loss_options)), arguments_(std::move(arguments)) {
    register_tensors();
  }

  /// A `weight` given here replaces that of the options.
  at::Tensor forward(const at::Tensor& input, const at::Tensor& target,
                     const at::Tensor& weight = {}) {
    LossOptions call_options = options;
    if (weight.defined()) {
      call_options.weight = weight;
    }
    return detail::call_loss(Formula::name, input, target, arguments_, call_options);
  }

  /// Called by `clone`, whose copy must not share tensors with the original.
  void reset() override {
    for_each_tensor([](const std::string& /*name*/, at::Tensor& tensor) {
      tensor = tensor.detach().clone().requires_grad_(tensor.requires_grad());
    });
    register_tensors();
  }

  void pretty_print(std::ostream& stream) const override {
    stream << "losskit::nn::Loss(" << Formula::name;
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      stream << ", " << Formula::parameters[i].name << "=";
      if (const auto* number = std::get_if<double>(&arguments_[i])) {
        stream << *number;
      } else {
        stream << "<tensor>";
      }
    }
    stream << ")";
  }

  LossOptions options;

 protected:
  FORWARD_HAS_DEFAULT_ARGS({2, torch::nn::AnyValue(at::Tensor())})

 private:
  template <class Visit>
  void for_each_tensor(Visit visit) {
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      if (auto* tensor = std::get_if<at::Tensor>(&arguments_[i])) {
        visit(std::string(Formula::parameters[i].name), *tensor);
      }
    }
    if (options.weight.defined()) {
      visit("weight", options.weight);
    }
  }

  void register_tensors() {
    for_each_tensor([this](const std::string& name, at::Tensor& tensor) {
      if (tensor.requires_grad() && tensor.is_leaf()) {
        this->register_parameter(name, tensor);
      } else {
        this->register_buffer(name, tensor);
      }
    });
  }

  std::vector<Real> arguments_;
};

/// Takes the same parameters and options as the function of that name.
template <class Formula>
class Loss : public torch::nn::ModuleHolder<LossImpl<Formula>> {
  using Holder = torch::nn::ModuleHolder<LossImpl<Formula>>;

  static constexpr bool takes(std::size_t count) {
    std::size_t required = 0;
    std::size_t positional = 0;
    for (const formula::Parameter& parameter : Formula::parameters) {
      required += parameter.default_value ? 0 : 1;
      positional += parameter.domain == formula::Domain::flag ? 0 : 1;
    }
    return required <= count && count <= positional;
  }

  Loss(std::vector<Real> arguments, LossOptions options, int /*private*/)
      : Holder(std::make_shared<LossImpl<Formula>>(std::move(arguments), std::move(options))) {}

 public:
  Loss(std::nullptr_t) : Holder(nullptr) {}  // NOLINT(*-explicit-constructor): as in torch

  explicit Loss(LossOptions options = {})
    requires(takes(0))
      : Loss(std::vector<Real>{}, std::move(options), 0) {}

  explicit Loss(Real parameter, LossOptions options = {})
    requires(takes(1))
      : Loss(std::vector<Real>{std::move(parameter)}, std::move(options), 0) {}

  Loss(Real first, Real second, LossOptions options = {})
    requires(takes(2))
      : Loss(std::vector<Real>{std::move(first), std::move(second)}, std::move(options), 0) {}
};

using MseLoss = Loss<formula::Mse>;
using CategoricalCrossEntropyLoss = Loss<formula::CategoricalCrossEntropy>;
using BinaryCrossEntropyLoss = Loss<formula::BinaryCrossEntropy>;
using ZedmLoss = Loss<formula::Zedm>;
using SmfLoss = Loss<formula::Smf>;
using MollerLoss = Loss<formula::Moller>;
using ExpLoss = Loss<formula::Exp>;
using LogExpLoss = Loss<formula::LogExp>;
using L2Loss = Loss<formula::L2>;
using L1Loss = Loss<formula::L1>;
using FairLoss = Loss<formula::Fair>;
using HuberLoss = Loss<formula::Huber>;
using CauchyLoss = Loss<formula::Cauchy>;
using GemanMcClureLoss = Loss<formula::GemanMcClure>;
using LmlsLoss = Loss<formula::Lmls>;
using WelschLoss = Loss<formula::Welsch>;
using TukeyLoss = Loss<formula::Tukey>;
using CharbonnierLoss = Loss<formula::Charbonnier>;
using LogCoshLoss = Loss<formula::LogCosh>;
using BarronLoss = Loss<formula::Barron>;
using GceLoss = Loss<formula::Gce>;
using SceLoss = Loss<formula::Sce>;

/// barron_likelihood, with its own parameters. Give them to the optimiser with the model's.
class AdaptiveBarronLossImpl : public torch::nn::Cloneable<AdaptiveBarronLossImpl> {
 public:
  explicit AdaptiveBarronLossImpl(LossOptions loss_options = {})
      : options(std::move(loss_options)) {
    AdaptiveBarronLossImpl::reset();
  }

  void reset() override { latent = register_parameter("latent", at::zeros(2)); }

  [[nodiscard]] at::Tensor forward(const at::Tensor& input, const at::Tensor& target) const {
    return barron_likelihood(input, target, latent, options);
  }

  LossOptions options;
  at::Tensor latent;
};
TORCH_MODULE(AdaptiveBarronLoss);

class ClassificationLossImpl : public torch::nn::Cloneable<ClassificationLossImpl> {
 public:
  explicit ClassificationLossImpl(std::string loss_spec = "ce",
                                  ClassificationOptions loss_options = {})
      : spec(std::move(loss_spec)), options(std::move(loss_options)) {
    ClassificationLossImpl::reset();
  }

  void reset() override {
    if (options.weight.defined()) {
      options.weight = register_buffer("weight", options.weight.detach().clone());
    }
  }

  [[nodiscard]] at::Tensor forward(const at::Tensor& logits, const at::Tensor& labels) const {
    return classification_loss(logits, labels, spec, options);
  }

  std::string spec;
  ClassificationOptions options;
};

class ClassificationLoss : public torch::nn::ModuleHolder<ClassificationLossImpl> {
 public:
  ClassificationLoss(std::nullptr_t) : ModuleHolder(nullptr) {}  // NOLINT(*-explicit-constructor)
  explicit ClassificationLoss(std::string spec = "ce", ClassificationOptions options = {})
      : ModuleHolder(
            std::make_shared<ClassificationLossImpl>(std::move(spec), std::move(options))) {}
};

}  // namespace losskit::nn
