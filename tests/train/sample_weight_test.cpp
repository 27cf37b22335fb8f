#include "support/checks.h"

namespace losskit::test {
namespace {

TEST(SampleWeights, CountLikeRepeatedRowsInEveryEngine) {
  torch::manual_seed(0);
  const Tensor x = torch::randn({50, 3});
  const Tensor counts = torch::arange(50) % 4;
  const auto repeated = [&](const Tensor& rows) { return rows.repeat_interleave(counts, 0); };
  const std::vector<std::pair<const char*, Output>> cases{
      {"ce", Output::softmax},    {"ce", Output::tanh},        {"gce", Output::softmax},
      {"mse", Output::sigmoid},   {"exp:tau=4", Output::tanh}, {"moller", Output::sigmoid},
      {"cauchy", Output::linear}, {"mse", Output::linear},     {"exp:tau=-0.1", Output::tanh}};
  for (const auto& [spec, output] : cases) {
    const Tensor y = output == Output::linear ? torch::randn({50, 2}) : torch::randint(2, {50});
    const auto train = [&](const Tensor& features, const Tensor& targets, FitOptions options) {
      const Mlp model({.features = 3, .hidden = {4}, .outputs = 2, .output = output, .seed = 0});
      options.loss = spec;
      options.epochs = 4;
      return std::pair(fit(model, features, targets, options).history.back().training_loss,
                       model->logits(x));
    };
    for (const FitOptions& way : {FitOptions{.engine = Engine::fused},
                                  {.engine = Engine::autograd},
                                  {.optimizer = Optimizer::levenberg_marquardt}}) {
      if (way.optimizer != Optimizer::automatic && output != Output::linear) {
        continue;
      }
      FitOptions weighted = way;
      weighted.sample_weight = 0.01 * counts;
      const auto [loss, logits] = train(x, y, weighted);
      const auto [wanted_loss, wanted_logits] = train(repeated(x), repeated(y), way);
      EXPECT_NEAR(loss, wanted_loss, 1e-4) << spec;
      EXPECT_TRUE(close(logits, wanted_logits, 1e-3, 1e-3)) << spec;
    }
  }
}

TEST(SampleWeights, JunkOfNegligibleWeightDoesNoMoreHarmThanAtWeightZero) {
  torch::manual_seed(0);
  const Tensor clean = torch::randn({200, 2}, torch::kDouble);
  const Tensor truth = clean.slice(1, 0, 1).sin() + clean.slice(1, 1);
  const Tensor x = torch::cat({100 + 100 * torch::randn({300, 2}, torch::kDouble), clean});
  const Tensor y = torch::cat({300 * torch::randn({300, 1}), truth + 0.1 * torch::randn({200, 1})});
  for (const char* spec : {"auto", "mse", "cauchy"}) {
    for (const bool tune : {true, false}) {
      const auto rmse_at = [&](double weight) {
        const Tensor weights = torch::where(torch::arange(500) < 300, doubles(weight), 1);
        const Mlp model =
            fit_mlp(x, y, {.hidden = {{8}}},
                    {.loss = spec, .epochs = 200, .sample_weight = weights, .tune = tune})
                .model;
        EXPECT_TRUE(close(model->feature_scale, clean.std(0, false), 1e-4));
        return number((model->forward(clean) - truth).square().mean().sqrt());
      };
      EXPECT_LT(rmse_at(1e-9), 1.3 * rmse_at(0)) << spec << " " << tune;
    }
  }
}

TEST(SampleWeights, StillCountInBatchesOfOne) {
  const Tensor x = torch::zeros({20, 1});
  const Tensor y = (torch::arange(20) % 2).to(torch::kFloat);
  const Mlp model({.features = 1, .outputs = 1, .output = Output::linear, .seed = 0});
  fit(model, x, y,
      {.epochs = 100, .sample_weight = 1 + 8 * y, .batch_size = 1, .learning_rate = 0.003});
  EXPECT_NEAR(number(model->forward(x)[0]), 0.9, 0.02);
}

TEST(SampleWeights, AreChecked) {
  const Tensor x = torch::randn({3, 1});
  const auto with = [&](const Tensor& weights) {
    return [&x, weights] { fit_mlp(x, x, {}, {.sample_weight = weights}); };
  };
  EXPECT_TRUE(fails_naming({"sample_weight", "[3]", "[2]"}, with(torch::ones(2))));
  EXPECT_TRUE(fails_naming({"negative", "row 1"}, with(doubles({1., -1., 1.}))));
  EXPECT_TRUE(fails_naming({"NaN", "row 2"}, with(doubles({1., 1., kNan}))));
  EXPECT_TRUE(fails_naming({"zero"}, with(torch::zeros(3))));
  const Tensor labels = torch::tensor({0, 1, 1});
  EXPECT_TRUE(fails_naming({"sample_weight", "single class"},
                           [&] { fit_mlp(x, labels, {}, {.sample_weight = labels}); }));
}

}  // namespace
}  // namespace losskit::test
