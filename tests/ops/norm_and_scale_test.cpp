// M-estimators of a sample's norm, scales from the data, and Barron's family.
#include "support/every_loss.h"

namespace losskit::test {
namespace {

using torch::autograd::grad;

TEST_P(EveryLoss, WithDimTakesTheNormOfEachSample) {
  if (info().family != formula::Family::residual) {
    GTEST_SKIP() << "not a function of one residual";
  }
  for (const std::int64_t outputs : {1, 3, 40, 300}) {
    const Tensor y = leaf(random({67, outputs}) / std::sqrt(outputs));
    const Tensor t = random({67, outputs}) / std::sqrt(outputs);
    const Tensor weight = torch::rand(67, torch::kDouble);
    const Tensor norm = (t - y).norm(2, 1, /*keepdim=*/true);
    const Outcome of_norm = expected(0 * norm, norm, {.weight = weight.unsqueeze(1)});
    for (const bool create_graph : {false, true}) {
      const Tensor value = call(y.t(), t.t(), {.weight = weight, .dim = 0});
      EXPECT_TRUE(close(value, of_norm.value, 1e-12));
      EXPECT_TRUE(close(grad({value}, {y}, {}, true, create_graph)[0],
                        of_norm.gradient * (t - y) / norm, 1e-10, 1e-15));
    }
    const char* joint = spec().find(':') == std::string::npos ? ":" : ",";
    EXPECT_TRUE(close(loss(y, t, spec() + joint + "norm=true", {.weight = weight}), of_norm.value));
  }
}

TEST_P(EveryLoss, OfANormKeepsItsRange) {
  if (info().family != formula::Family::residual) {
    GTEST_SKIP() << "not a function of one residual";
  }
  for (const double size : {0.0, 1e-30, 1e-18, 1e20, 1e30, kInf}) {
    const Tensor r = doubles({{size, 0., 0.}}).to(torch::kFloat);
    const Outcome of_norm = run(torch::zeros({1, 3}), r, {.dim = 1});
    const Outcome plain = run(torch::zeros({1, 3}), r, {.reduction = Reduction::none});
    EXPECT_TRUE(close(of_norm.value, plain.value[0][0], 1e-5, 0)) << size;
    EXPECT_TRUE(close(of_norm.gradient, plain.gradient, 2e-3, 0)) << size;
  }
}

TEST(Norm, HasASecondDerivativeAtAPerfectFit) {
  const Tensor y = leaf(doubles({{0., 0.}}));
  const Tensor first = grad({cauchy_loss(y, y.detach(), 1, {.dim = 1})}, {y}, {}, true, true)[0];
  EXPECT_TRUE(close(grad({first[0][0]}, {y})[0], doubles({{1., 0.}})));
}

double by_quantiles(const Tensor& r) {
  return 1.4826 * number((r - r.quantile(0.5)).abs().quantile(0.5));
}

TEST(MadScale, FollowsTheDefinitionAtAnySizeAndOnAnyData) {
  torch::manual_seed(0);
  for (const std::int64_t size : {2, 3, 1000, 20001, 100000}) {
    const Tensor normal = torch::randn(size, torch::kDouble);
    for (const Tensor& r :
         {normal, std::get<0>(normal.sort()), (3 * normal).round() + torch::arange(size) % 2 * 0.5,
          normal.exp().pow(9)}) {
      EXPECT_TRUE(close(mad_scale(r), doubles(by_quantiles(r)), 1e-12)) << size;
    }
  }
}

TEST(MadScale, SkipsMaskedTermsAndIsNeverZero) {
  const Tensor r = leaf(doubles({{1., 2.}, {kNan, 9.}, {4., 100.}}));
  const Tensor scale = mad_scale(r, doubles({{1.}, {0.}, {0.5}}));
  EXPECT_DOUBLE_EQ(number(scale), 1.4826 * 1.5);
  EXPECT_FALSE(scale.requires_grad());
  EXPECT_TRUE(std::isnan(number(mad_scale(r))));
  EXPECT_DOUBLE_EQ(number(mad_scale(doubles({3., -4., 5.}), {}, /*center=*/false)), 1.4826 * 4);
  EXPECT_DOUBLE_EQ(number(mad_scale(doubles({7., 7., 7., 11.}))), 1.2533);
  for (const Tensor& nothing : {torch::ones(4), torch::empty(0)}) {
    EXPECT_EQ(number(mad_scale(nothing)), 1);
  }
  EXPECT_TRUE(fails_naming({"weight", "[3]", "[3, 2]"}, [&] { mad_scale(r, torch::ones(3)); }));
}

TEST_P(EveryLoss, AutoScaleMakesTheGradientsDirectionIndependentOfUnits) {
  const Tensor y = random({50, 3});
  const Tensor t = random({50, 3}).pow(5);
  if (!info().scale_parameter()) {
    EXPECT_TRUE(fails_naming({"auto_scale"}, [&] { call(y, t, {.auto_scale = true}); }));
    return;
  }
  const auto direction = [](const Outcome& outcome) {
    return outcome.gradient / outcome.gradient.norm();
  };
  const double deviation = 1.4826 * number((t - y).abs().quantile(0.5));
  const Tensor wanted = direction(expected(y / deviation, t / deviation));
  for (const double unit : {1e-6, 1.0, 1e6}) {
    EXPECT_TRUE(close(direction(run(unit * y, unit * t, {.auto_scale = true})), wanted, 1e-9));
  }
  EXPECT_EQ(number(call(y, y, {.auto_scale = true})), 0);
  EXPECT_TRUE(std::isnan(number(call(y, t * kNan, {.auto_scale = true}))));
}

TEST(AutoScale, StillChecksATensorParameter) {
  const Tensor y = torch::ones(3);
  EXPECT_TRUE(
      fails_naming({"c=-1"}, [&] { cauchy_loss(y, y, doubles(-1.), {.auto_scale = true}); }));
}

TEST(Barron, HasThePapersSpecialCases) {
  const Tensor r = torch::cat({torch::logspace(-10, 0.7, 50, 10, torch::kDouble), doubles({0.})});
  const Tensor x = r / 2;
  const std::vector<std::pair<double, Tensor>> cases{{2, x * x / 2},
                                                     {1, x * x / (1 + (x * x + 1).sqrt())},
                                                     {0, (x * x / 2).log1p()},
                                                     {1e-12, (x * x / 2).log1p()},
                                                     {-2, 2 * x * x / (x * x + 4)},
                                                     {-kInf, -(-x * x / 2).expm1()},
                                                     {kInf, (x * x / 2).expm1()}};
  for (const auto& [alpha, wanted] : cases) {
    EXPECT_TRUE(
        close(barron_loss(0 * r, r, alpha, 2, {.reduction = Reduction::none}), wanted, 1e-11, 0))
        << alpha;
    const Tensor narrow = r.to(torch::kFloat);
    EXPECT_TRUE(close(barron_loss(0 * narrow, narrow, alpha, 2, {.reduction = Reduction::none}),
                      wanted, 1e-5, 0))
        << alpha;
  }
}

TEST(Barron, BothParametersHaveTheirTrueGradients) {
  torch::manual_seed(0);
  const Tensor y = 3 * torch::randn({20, 3}, torch::kDouble);
  const Tensor weight = torch::rand({20, 1}, torch::kDouble);
  for (const double alpha : {-3.0, 0.0, 0.004, 1.0, 1.99, 4.0}) {
    for (const Reduction reduction : {Reduction::mean, Reduction::none}) {
      const Tensor both = leaf(doubles({alpha, 1.5}));
      const auto value = [&](const Tensor& at) {
        return barron_loss(y, 0 * y, at[0], at[1], {.weight = weight, .reduction = reduction})
            .square()
            .sum();
      };
      for (const bool create_graph : {false, true}) {
        EXPECT_TRUE(close(grad({value(both)}, {both}, {}, true, create_graph)[0],
                          numerical_gradient(value, both), 1e-6))
            << alpha;
      }
    }
  }
}

TEST(Barron, TheLikelihoodIsADensity) {
  const Tensor angles = torch::linspace(-1.570796, 1.570796, 200001, torch::kDouble);
  for (const double latent_alpha : {-8.0, -1.0, 2.0, 30.0}) {
    const Tensor surprise = barron_likelihood(
        angles.tan(), 0 * angles, doubles({latent_alpha, 0.7}), {.reduction = Reduction::none});
    EXPECT_NEAR(number(torch::trapezoid((-surprise).exp() / angles.cos().square(), angles)), 1,
                1e-5)
        << latent_alpha;
  }
}

}  // namespace
}  // namespace losskit::test
