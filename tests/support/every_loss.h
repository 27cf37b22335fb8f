// A fixture that runs a test for each loss on each backend, and the papers' formulas to hold them
// to.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "formula/catalog.h"
#include "support/backend.h"

namespace losskit::test {

struct Expected {
  Tensor terms;
  Tensor influence;  // minus the derivative of the terms' sum in y
};

/// Typed from the papers in their plainest form, for y and t of shape [N, C]. The parameters are
/// not the defaults, so that one that is dropped or misplaced shows.
struct Reference {
  std::string spec;
  Expected (*evaluate)(const Tensor& y, const Tensor& t, const Tensor& r);
};

const Reference& reference_for(std::string_view name);

/// With 2 for each parameter that has no default.
std::string default_spec(const formula::LossInfo& loss);

class EveryLoss : public OnBackend,
                  public testing::WithParamInterface<std::tuple<std::string, Backend>> {
 protected:
  void SetUp() override { use(std::get<1>(GetParam())); }

  static const std::string& name() { return std::get<0>(GetParam()); }
  static const formula::LossInfo& info() { return formula::find_loss(name()); }
  static const std::string& spec() { return reference_for(name()).spec; }
  static bool per_sample() { return formula::has_term_per_sample(info().family); }
  static bool pooled() { return info().family == formula::Family::log_mean; }
  static bool takes_probabilities() { return !info().requirement.empty(); }

  static std::vector<Reduction> reductions() {
    if (pooled()) {
      return {Reduction::mean};
    }
    return {Reduction::none, Reduction::sum, Reduction::mean, Reduction::batchmean};
  }

  /// Valid for the loss, on both sides of its branches, and with s below about 10 at any width.
  static Tensor random(at::IntArrayRef shape, torch::Dtype type = torch::kDouble) {
    const Tensor unit = torch::rand(shape, torch::kDouble);
    const double radius = per_sample() && shape.size() > 1 ? 2 / std::sqrt(shape[1]) : 1.5;
    return (takes_probabilities() ? 0.05 + 0.9 * unit : radius * (2 * unit - 1)).to(type);
  }

  /// The shape of the terms for an input [rows, outputs].
  static std::vector<std::int64_t> term_shape(std::int64_t rows, std::int64_t outputs) {
    return per_sample() ? std::vector{rows} : std::vector{rows, outputs};
  }

  /// A weight per sample, with the terms' rank.
  static Tensor by_row(const Tensor& weights) {
    return per_sample() ? weights : weights.unsqueeze(1);
  }

  /// Takes and gives CPU tensors.
  static Tensor call(const Tensor& y, const Tensor& t, LossOptions options = {}) {
    options.weight = place(options.weight);
    return loss(place(y), place(t), spec(), options).cpu();
  }

  struct Outcome {
    Tensor value;
    Tensor gradient;
  };

  /// Keeps the layout of y.
  static Outcome run(const Tensor& y, const Tensor& t, LossOptions options = {}) {
    options.weight = place(options.weight);
    const Tensor input = place(y.detach()).requires_grad_();
    const Tensor value = loss(input, place(t), spec(), options);
    return {value.cpu(),
            torch::autograd::grad({value}, {input}, {torch::ones_like(value)})[0].cpu()};
  }

  /// What `run` should give, in float64.
  static Outcome expected(const Tensor& y, const Tensor& t, const LossOptions& options = {});
};

/// For what does not depend on the kernels, or only on the CPU's.
class EveryLossOnCpu : public EveryLoss {};

}  // namespace losskit::test
