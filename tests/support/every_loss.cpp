#include "support/every_loss.h"

namespace losskit::test {
namespace {

using In = const Tensor&;

constexpr double kTau = 3;

Tensor squared_norm(In r) { return r.square().sum(1, /*keepdim=*/true); }

Expected exp_terms(In /*y*/, In /*t*/, In r) {
  const Tensor growth = (squared_norm(r) / kTau).exp();
  return {kTau * growth.squeeze(1), 2 * growth * r};
}

Expected smf_terms(In y, In t, In r) {
  const Tensor lead = t.argmax(1, /*keepdim=*/true);
  const Tensor rival = y.scatter(1, lead, -kInf).argmax(1, /*keepdim=*/true);
  const Tensor d = r.gather(1, rival) - r.gather(1, lead);
  const Tensor slope = 2 * d.pow(3);
  return {d.pow(4).squeeze(1) / 2,
          torch::zeros_like(y).scatter(1, lead, -slope).scatter(1, rival, slope)};
}

std::vector<std::string> listed_names() {
  std::vector<std::string> names;
  for (const formula::LossInfo& info : formula::catalog()) {
    if (info.form == formula::Form::listed) {
      names.emplace_back(info.name);
    }
  }
  return names;
}

std::string name_case(const testing::TestParamInfo<EveryLoss::ParamType>& each) {
  return std::get<0>(each.param) + "_" + backend_name(std::get<1>(each.param));
}

}  // namespace

const Reference& reference_for(std::string_view name) {
  static const std::map<std::string_view, Reference> references{
      {"mse", {"mse", [](In, In, In r) { return Expected{r * r, 2 * r}; }}},
      {"categorical_cross_entropy",
       {"categorical_cross_entropy",
        [](In y, In t, In) { return Expected{-(t * y.log()).sum(1), t / y}; }}},
      {"binary_cross_entropy",
       {"binary_cross_entropy",
        [](In y, In t, In r) {
          return Expected{-t * y.log() - (1 - t) * (1 - y).log(), r / (y * (1 - y))};
        }}},
      {"zedm",
       {"zedm:h=1.5",
        [](In, In, In r) {
          const Tensor kernel = (-squared_norm(r) / 4.5).exp();
          return Expected{-2.25 * kernel.squeeze(1), kernel * r};
        }}},
      {"smf", {"smf:gamma=4", smf_terms}},
      {"moller",
       {"moller:alpha=0.25,beta=0.5",
        [](In y, In t, In r) {
          const Tensor growth = (-0.25 * (y - t + 0.5) * (t + 0.5 - y)).exp();
          return Expected{growth / 2, 0.25 * growth * r};
        }}},
      {"exp", {"exp:tau=3", exp_terms}},
      {"log_exp", {"log_exp:tau=3", exp_terms}},
      {"l2", {"l2", [](In, In, In r) { return Expected{r * r / 2, r}; }}},
      {"l1", {"l1", [](In, In, In r) { return Expected{r.abs(), r.sign()}; }}},
      {"quantile",
       {"quantile:q=0.75",
        [](In, In, In r) {
          return Expected{torch::maximum(0.75 * r, -0.25 * r),
                          (0.75 - (r < 0).to(r.dtype())) * (r != 0)};
        }}},
      {"fair",
       {"fair:c=2",
        [](In, In, In r) {
          const Tensor a = r.abs() / 2;
          return Expected{4 * (a - a.log1p()), r / (1 + a)};
        }}},
      {"huber",
       {"huber:delta=0.75",
        [](In, In, In r) {
          return Expected{torch::where(r.abs() <= 0.75, r * r / 2, 0.75 * (r.abs() - 0.375)),
                          r.clamp(-0.75, 0.75)};
        }}},
      {"cauchy",
       {"cauchy:c=3",
        [](In, In, In r) { return Expected{4.5 * (r * r / 9).log1p(), r / (1 + r * r / 9)}; }}},
      {"geman_mcclure",
       {"geman_mcclure:c=2",
        [](In, In, In r) {
          return Expected{r * r / 2 / (1 + r * r / 4), r / (1 + r * r / 4).square()};
        }}},
      {"lmls",
       {"lmls", [](In, In, In r) { return Expected{(r * r / 2).log1p(), r / (1 + r * r / 2)}; }}},
      {"welsch",
       {"welsch:c=2",
        [](In, In, In r) { return Expected{-2 * (-r * r / 4).expm1(), r * (-r * r / 4).exp()}; }}},
      {"tukey",
       {"tukey:c=2",
        [](In, In, In r) {
          const Tensor w = (1 - r * r / 4).clamp_min(0);
          // 1 - w³ through expm1, or the reference would be the less accurate.
          return Expected{-(3 * (-r * r / 4).clamp_min(-1).log1p()).expm1() * 2 / 3, r * w * w};
        }}},
      {"charbonnier",
       {"charbonnier:c=2",
        [](In, In, In r) {
          return Expected{4 * ((r * r / 4).log1p() / 2).expm1(), r / (1 + r * r / 4).sqrt()};
        }}},
      {"log_cosh",
       {"log_cosh",
        [](In, In, In r) { return Expected{(2 * (r / 2).sinh().square()).log1p(), r.tanh()}; }}},
      {"barron",
       {"barron:alpha=-1,scale=2",
        [](In, In, In r) {
          return Expected{-3 * (-(r * r / 12).log1p() / 2).expm1(),
                          r / 4 * (r * r / 12 + 1).pow(-1.5)};
        }}},
      {"gce",
       {"gce:q=0.5",
        [](In y, In t, In) { return Expected{(2 * t * (1 - y.sqrt())).sum(1), t / y.sqrt()}; }}},
      {"sce",
       {"sce:alpha=0.5,beta=2",
        [](In y, In t, In) {
          const Tensor log_t = t.log().clamp_min(-4);
          return Expected{-(t * y.log() / 2 + 2 * y * log_t).sum(1), t / y / 2 + 2 * log_t};
        }}},
  };
  return references.at(name);
}

std::string default_spec(const formula::LossInfo& loss) {
  std::string spec = loss.name + ":";
  for (const formula::Parameter& parameter : loss.parameters) {
    spec += parameter.default_value ? "" : c10::str(parameter.name, "=2,");
  }
  return spec;
}

EveryLoss::Outcome EveryLoss::expected(const Tensor& y, const Tensor& t,
                                       const LossOptions& options) {
  const Tensor input = y.detach().to(torch::kDouble);
  const Tensor target = t.detach().to(torch::kDouble);
  const auto [terms, influence] = reference_for(name()).evaluate(input, target, target - input);
  const Tensor weight = options.weight.defined()
                            ? options.weight.to(torch::kDouble).expand_as(terms)
                            : torch::ones_like(terms);
  const Tensor gradient = -influence * (per_sample() ? weight.unsqueeze(1) : weight);
  if (options.reduction == Reduction::none) {
    return {weight * terms, gradient};
  }
  double divisor = options.reduction == Reduction::mean ? number(weight.sum()) : 1;
  divisor = options.reduction == Reduction::batchmean ? static_cast<double>(y.size(0)) : divisor;
  const Tensor value = (weight * terms).sum() / divisor;
  if (pooled()) {
    return {kTau * (value / kTau).log(), gradient / divisor * kTau / value};
  }
  return {value, gradient / divisor};
}

INSTANTIATE_TEST_SUITE_P(List, EveryLoss,
                         testing::Combine(testing::ValuesIn(listed_names()),
                                          testing::Values(Backend::cpu, Backend::tensor_ops,
                                                          Backend::emulated, Backend::cuda)),
                         name_case);
INSTANTIATE_TEST_SUITE_P(List, EveryLossOnCpu,
                         testing::Combine(testing::ValuesIn(listed_names()),
                                          testing::Values(Backend::cpu)),
                         name_case);

}  // namespace losskit::test
