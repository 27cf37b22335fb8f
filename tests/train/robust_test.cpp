// Regression with outliers: the scale from the data, row weights, and weight decay.
#include "support/checks.h"

namespace losskit::test {
namespace {

struct Line {
  explicit Line(double unit) {
    torch::manual_seed(0);
    x = torch::randn({400, 1}, torch::kDouble);
    truth = unit * (3 * x + 100);
    wrong = torch::rand(400) < 0.25;
    y = truth + unit * (0.1 * torch::randn_like(x) +
                        wrong.unsqueeze(1) * (2 + 300 * torch::rand_like(x).pow(4)));
  }

  Tensor x, truth, wrong, y;
};

Mlp linear_model() {
  return Mlp({.features = 1, .outputs = 1, .output = Output::linear, .seed = 0});
}

TEST(RobustFit, DefaultConstantsWorkInAnyUnitsAndMarkTheOutliers) {
  for (const char* spec : {"cauchy", "tukey", "welsch", "geman_mcclure", "tukey:norm=true"}) {
    for (const Engine engine : {Engine::fused, Engine::autograd}) {
      for (const double unit : {1e-5, 1e5}) {
        SCOPED_TRACE(c10::str(spec, " ", int(engine), " ", unit));
        const Line data(unit);
        const Mlp model = linear_model();
        const FitResult result =
            fit(model, data.x, data.y, {.loss = spec, .epochs = 200, .engine = engine});
        EXPECT_LT(number((model->forward(data.x) - data.truth).abs().mean()) / unit, 0.03);
        EXPECT_LT(number(result.row_weights.index({data.wrong}).max()), 0.05);
        EXPECT_GT(number(result.row_weights.index({~data.wrong}).median()), 0.5);
      }
    }
  }
}

TEST(RobustFit, EveryOptimizerAndValidationFollowTheScale) {
  const Line data(1);
  for (const Optimizer optimizer :
       {Optimizer::lbfgs, Optimizer::levenberg_marquardt, Optimizer::adam}) {
    const Mlp model = linear_model();
    fit(model, data.x, data.y,
        {.loss = "tukey",
         .optimizer = optimizer,
         .learning_rate = optimizer == Optimizer::adam ? std::optional(0.01) : std::nullopt,
         .validation_fraction = 0.25});
    EXPECT_LT(number((model->forward(data.x) - data.truth).abs().mean()), 0.1)
        << static_cast<int>(optimizer);
  }
}

TEST(RobustFit, WithoutAutoScaleTargetsAreStandardisedByMeanAndDeviation) {
  const Line data(1);
  for (const bool auto_scale : {false, true}) {
    const Mlp model = linear_model();
    fit(model, data.x, data.y, {.loss = "huber", .epochs = 1, .auto_scale = auto_scale});
    EXPECT_TRUE(close(model->target_mean[0], auto_scale ? data.y.quantile(0.5) : data.y.mean()));
    EXPECT_TRUE(close(model->target_scale[0], auto_scale ? mad_scale(data.y) : data.y.std(false)));
  }
}

TEST(WeightDecay, GivesTheRidgeEstimate) {
  const Line data(1);
  const Tensor x = (data.x - data.x.mean()) / data.x.std(false);
  const Tensor y = (data.truth - data.truth.mean()) / data.truth.std(false);
  for (const auto& [optimizer, engine] : {std::pair(Optimizer::lbfgs, Engine::fused),
                                          {Optimizer::lbfgs, Engine::autograd},
                                          {Optimizer::levenberg_marquardt, Engine::fused}}) {
    const Mlp model = linear_model();
    const FitResult result = fit(model, data.x, data.truth,
                                 {.loss = "l2",
                                  .epochs = 30,
                                  .optimizer = optimizer,
                                  .weight_decay = 0.5,
                                  .engine = engine});
    EXPECT_NEAR(number(model->weights[0]), number((x * y).mean()) / 1.5, 1e-3);
    EXPECT_TRUE(result.row_weights.equal(torch::ones(400)));
  }
}

}  // namespace
}  // namespace losskit::test
