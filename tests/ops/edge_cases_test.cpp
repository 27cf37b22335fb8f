// Masks, non-finite values, empty batches and extreme residuals.
#include "support/every_loss.h"

namespace losskit::test {
namespace {

using torch::autograd::grad;

TEST_P(EveryLoss, APerfectFitHasAGradientOfExactlyZero) {
  if (takes_probabilities() && per_sample()) {
    GTEST_SKIP() << "not a residual loss";
  }
  for (const torch::Dtype type : {torch::kFloat, torch::kDouble, torch::kHalf}) {
    const Tensor y = random({19, 3}, type);
    EXPECT_TRUE(all_zero(run(y, y).gradient));
  }
}

TEST_P(EveryLoss, OppositeResidualsHaveEqualTermsAndOppositeGradients) {
  if (takes_probabilities() || info().name == "quantile") {
    GTEST_SKIP() << "not a symmetric loss of the residual";
  }
  const Outcome outcome = run(torch::zeros({2, 2}), torch::tensor({{-3.F, 0.F}, {3.F, 0.F}}),
                              {.reduction = reductions().front()});
  EXPECT_TRUE(outcome.gradient[0].equal(-outcome.gradient[1]));
  EXPECT_TRUE(number(outcome.gradient[0][0]) > 0 || info().name == "tukey");
  EXPECT_TRUE(pooled() || outcome.value[0].equal(outcome.value[1]));
}

TEST_P(EveryLoss, AZeroWeightMasksAnything) {
  for (const std::int64_t outputs : {2, 40}) {
    for (const double bad : {kNan, -kInf, kInf}) {
      for (const bool create_graph : {false, true}) {
        SCOPED_TRACE(c10::str(outputs, " outputs, ", bad, ", create_graph ", create_graph));
        const Tensor y = leaf(random({2, outputs}));
        Tensor t = random({2, outputs});
        t[1] = bad;
        t = leaf(t);
        const Tensor weight = leaf(by_row(doubles({1., 0.})));
        const Outcome wanted = expected(y.slice(0, 0, 1), t.slice(0, 0, 1));

        const Tensor value = call(y, t, {.weight = weight});
        const auto gradients = grad({value}, {y, t, weight}, {}, true, create_graph);
        EXPECT_TRUE(close(value, wanted.value));
        EXPECT_TRUE(close(gradients[0][0], wanted.gradient[0]));
        EXPECT_TRUE(all_zero(gradients[0][1]) && all_zero(gradients[1][1]));
        EXPECT_TRUE(all_finite(gradients[1]) && all_finite(gradients[2]));
        // Where the bad value gives a finite term, the weight has a true gradient.
        EXPECT_TRUE(!std::isnan(bad) || all_zero(gradients[2][1]));
        if (create_graph) {
          EXPECT_TRUE(all_finite(grad({gradients[0].square().sum()}, {y})[0]));
        }
        EXPECT_TRUE(all_zero(run(y, t.detach(), {.weight = weight.detach() > 0}).gradient[1]));
      }
    }
  }
}

TEST_P(EveryLoss, AZeroIncomingGradientMasksNan) {
  const Tensor y = leaf(random({2, 2}));
  const Tensor t = random({2, 2});
  t[1] = kNan;
  for (const bool create_graph : {false, true}) {
    EXPECT_TRUE(all_zero(grad({call(y, t)}, {y}, {doubles(0.)}, true, create_graph)[0]));
    if (!pooled()) {
      const Tensor terms = call(y, t, {.reduction = Reduction::none});
      const Tensor gradient = grad({terms[0].sum()}, {y}, {}, true, create_graph)[0];
      EXPECT_TRUE(all_finite(gradient) && all_zero(gradient[1]));
    }
  }
}

TEST_P(EveryLoss, NanIsNeverHidden) {
  for (const std::int64_t outputs : {3, 40}) {
    for (std::int64_t column = 0; column < outputs; ++column) {
      for (const bool in_target : {false, true}) {
        const Tensor y = random({2, outputs}, torch::kFloat);
        const Tensor t = random({2, outputs}, torch::kFloat);
        (in_target ? t : y)[1][column] = kNan;
        for (const Tensor& weight : {Tensor(), by_row(torch::ones(2))}) {
          const Outcome outcome = run(y, t, {.weight = weight});
          ASSERT_TRUE(std::isnan(number(outcome.value))) << column;
          ASSERT_TRUE(outcome.gradient[1].isnan().any().item<bool>()) << column;
        }
      }
    }
  }
}

TEST_P(EveryLoss, NothingToAverageGivesZero) {
  for (const Reduction reduction : reductions()) {
    const Outcome empty = run(random({0, 3}), random({0, 3}), {.reduction = reduction});
    EXPECT_TRUE(all_zero(empty.value));
    EXPECT_EQ(empty.value.numel(), reduction == Reduction::none ? 0 : 1);
    EXPECT_EQ(empty.gradient.sizes(), at::IntArrayRef({0, 3}));

    const LossOptions weightless{.weight = by_row(torch::zeros(4)), .reduction = reduction};
    const Outcome ignored = run(random({4, 3}), random({4, 3}), weightless);
    EXPECT_TRUE(all_zero(ignored.value) && all_zero(ignored.gradient));
    const Tensor y = leaf(random({4, 3}));
    EXPECT_TRUE(
        all_zero(grad({call(y, random({4, 3}), weightless).sum()}, {y}, {}, true, true)[0]));
  }
}

TEST_P(EveryLoss, HugeResidualsNeverGiveNan) {
  if (takes_probabilities()) {
    GTEST_SKIP() << "takes probabilities";
  }
  for (const double r : {30.0, 1e10, 1e20, 3e38, kInf}) {
    const Outcome outcome = run(torch::zeros({1, 2}), doubles({{r, 0.}}).to(torch::kFloat));
    EXPECT_FALSE(std::isnan(number(outcome.value))) << r;
    EXPECT_FALSE(outcome.gradient.isnan().any().item<bool>()) << r;
    EXPECT_TRUE(info().name == "smf" || all_zero(outcome.gradient[0][1])) << r;
  }
}

TEST(Mse, Float16TermsMayOverflowWhileTheirMeanDoesNot) {
  const Tensor r = torch::tensor({300, 0, 0, 0}, torch::kHalf);
  EXPECT_TRUE(
      losskit::mse_loss(torch::zeros_like(r), r).equal(torch::tensor(22500.F).to(torch::kHalf)));
}

TEST(MEstimators, AreRightAtAResidualOf1e20) {
  const Tensor y = leaf(torch::zeros(1));
  const Tensor t = torch::tensor({1e20F});
  EXPECT_EQ(number(geman_mcclure_loss(y, t)), 0.5);
  EXPECT_TRUE(all_zero(grad({geman_mcclure_loss(y, t)}, {y})[0]));
  EXPECT_NEAR(number(cauchy_loss(y, t, 1)), std::log(1e20), 1e-5);
  EXPECT_NEAR(number(lmls_loss(y, t)), std::log(0.5e40), 2e-5);
  EXPECT_NEAR(number(fair_loss(y, t, 2)) / 2e20, 1, 1e-6);
}

TEST(MEstimators, KeepTheirDigitsAtSmallResiduals) {
  const auto value = [](const char* spec, float r) {
    return number(loss(torch::zeros(1), torch::tensor({r}), spec));
  };
  EXPECT_NEAR(value("cauchy:c=1000", 1e-4F) / 5e-9, 1, 3e-7);
  EXPECT_NEAR(value("cauchy:c=1000", 1e-18F) / 5e-37, 1, 3e-7);
  EXPECT_NEAR(value("fair:c=1", 1e-4F) / (5e-9 - 1e-12 / 3 + 1e-16 / 4), 1, 3e-7);
}

TEST(Exp, OverflowIsInfinityAndLeavesPerfectOutputsAlone) {
  const Tensor y = leaf(torch::tensor({{-1.F, 1.F, 1.F, 0.F}}));
  for (const bool create_graph : {false, true}) {
    const Tensor value = exp_loss(y, -y.detach(), 0.1);
    EXPECT_EQ(number(value), kInf);
    EXPECT_TRUE(grad({value}, {y}, {}, true, create_graph)[0].equal(
        doubles({{-kInf, kInf, kInf, 0.}}).to(torch::kFloat)));
  }
}

TEST(LogExp, NeitherOverflowsNorLosesDigits) {
  torch::manual_seed(0);
  const Tensor y = leaf(torch::rand({3000, 11}) * 2 - 1);
  const Tensor t = torch::rand({3000, 11}).round() * 2 - 1;
  for (const double tau : {1e-3, 0.1, -0.1, 1.0, -1.0, 1e4, -1e4}) {
    const Tensor wide = leaf(y.to(torch::kDouble));
    const Tensor wanted = tau * (((t - wide).square().sum(1) / tau).logsumexp(0) - std::log(3000));
    const Tensor gradient = grad({wanted}, {wide})[0];
    for (const bool create_graph : {false, true}) {
      const Tensor value = log_exp_loss(y, t, tau);
      EXPECT_TRUE(close(value, wanted, 1e-6)) << tau;
      EXPECT_TRUE(close(grad({value}, {y}, {}, true, create_graph)[0], gradient, 2e-4, 1e-9))
          << tau;
    }
    EXPECT_TRUE(close(log_exp_loss(y, t, leaf(doubles(tau))), wanted, 1e-6)) << tau;
  }
}

TEST(CrossEntropies, AreFiniteAtProbabilityZero) {
  const Tensor y = leaf(doubles({{0., 1.}, {0., 1.}}));
  const Tensor t = doubles({{0., 1.}, {1., 0.}});
  const LossOptions none{.reduction = Reduction::none};
  const Tensor categorical = categorical_cross_entropy_loss(y, t, none);
  EXPECT_TRUE(close(categorical, doubles({0., 100.})));
  EXPECT_TRUE(close(grad({categorical.sum()}, {y})[0], doubles({{0., -1.}, {-1e12, 0.}})));

  const Tensor ours = binary_cross_entropy_loss(y, t, none);
  const Tensor torchs = torch::binary_cross_entropy(y, t, {}, at::Reduction::None);
  EXPECT_TRUE(close(ours, torchs));
  EXPECT_TRUE(close(grad({ours.sum()}, {y})[0], grad({torchs.sum()}, {y})[0], 1e-6));
}

}  // namespace
}  // namespace losskit::test
