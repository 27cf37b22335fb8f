// The default regression on large values, which may be real or errors.
#include "support/data.h"

namespace losskit::test {
namespace {

class Tails : public testing::Test {
 protected:
  void SetUp() override {
    torch::manual_seed(0);
    x = torch::randn({800, 3}, torch::kDouble);
    mean = (0.5 * x.select(1, 0)).exp();
    noise = torch::randn(800, torch::kDouble);
  }

  [[nodiscard]] FittedMlp fit_to(const Tensor& y, const FitOptions& options = {}) const {
    return fit_mlp(x, y, {.hidden = {{8}}, .activation = Activation::tanh}, options);
  }
  [[nodiscard]] Tensor predicted(const FittedMlp& fitted) const {
    return fitted.model->forward(x).squeeze(1);
  }
  static double rms(const Tensor& difference) { return number(difference.square().mean().sqrt()); }

  Tensor x, mean, noise;
};

TEST_F(Tails, ThatAreRealKeepTheirShareOfTheMean) {
  const Tensor peak = 5 * (-(x.select(1, 0) / 0.1).square()).exp();
  const Tensor sometimes = torch::rand(800) < 0.1 * mean;
  // Each with its true mean.
  for (const auto& [y, truth] :
       std::vector<std::pair<Tensor, Tensor>>{{mean * (noise - 0.5).exp(), mean},
                                              {mean + (noise - 0.5).exp(), mean + 1},
                                              {torch::poisson(mean), mean},
                                              {sometimes * (noise - 0.5).exp(), 0.1 * mean},
                                              {sometimes.to(torch::kDouble), 0.1 * mean},
                                              {peak + 0.05 * noise, peak}}) {
    const FittedMlp fitted = fit_to(y);
    EXPECT_NEAR(number(predicted(fitted).mean() / y.mean()), 1, 0.03);
    EXPECT_NEAR(fitted.result.set_aside[0], 0, 0.03);
    const double of_mse = rms(predicted(fit_to(y, {.loss = "mse"})) - truth);
    EXPECT_LE(rms(predicted(fitted) - truth), 1.02 * of_mse);
  }
}

TEST_F(Tails, ThatAreErrorsAreSetAsideAndReported) {
  const Tensor clean = mean + 0.1 * noise;
  const Tensor some = torch::rand(800) < 0.15;
  const Tensor three = torch::arange(800) % 300 == 7;
  for (const Tensor& errors : {some * (2 + 5 * torch::rand(800)), some * 30.0, three * 1e6,
                               three * 1e6 + some * (2 + 5 * torch::rand(800))}) {
    const Tensor y = clean + errors;
    const FittedMlp fitted = fit_to(y);
    EXPECT_LT(rms(predicted(fitted) - mean), 0.1);  // less than the noise
    EXPECT_NEAR(fitted.result.set_aside[0], number(errors.sum() / y.sum()), 0.01);
    // Every row is held out about twice.
    const LossCandidate& chosen = fitted.result.candidates.front();
    EXPECT_NEAR(chosen.error / rms(errors), 1, 0.2);
    EXPECT_NEAR(chosen.trimmed_error, 0.1, 0.02);
    EXPECT_NEAR(fitted.result.baseline_error / number(y.std()), 1, 0.2);
  }
}

TEST_F(Tails, OfANoisyTargetAreNoOutliersBesideExactOnes) {
  const Tensor y = torch::cat({x, (x.select(1, 0) + noise).unsqueeze(1)}, 1);
  for (const char* spec : {"auto", "welsch"}) {
    const Tensor weights = fit_to(y, {.loss = spec}).result.row_weights;
    EXPECT_LT(number((weights < 0.1).to(torch::kDouble).mean()), 0.01) << spec;
  }
}

TEST_F(Tails, ANamedLossJudgesItsOwnTuning) {
  const Tensor y = mean * (1 + noise);
  for (const double q : {0.1, 0.9}) {
    const FittedMlp fitted = fit_to(y, {.loss = c10::str("quantile:q=", q)});
    EXPECT_NEAR(number((y < predicted(fitted)).to(torch::kDouble).mean()), q, 0.02);
    // The Gaussian's quantile is 1.2816 deviations out.
    EXPECT_LT(rms(predicted(fitted) - mean * (1 + (q < 0.5 ? -1.2816 : 1.2816))), 0.4);
  }
}

}  // namespace
}  // namespace losskit::test
