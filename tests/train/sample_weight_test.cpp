#include "support/checks.h"

namespace losskit::test {
namespace {

TEST(SampleWeights, CountLikeRepeatedRowsInEveryEngine) {
  torch::manual_seed(0);
  const Tensor x = torch::randn({50, 3});
  const Tensor counts = torch::arange(50) % 4;
  const auto repeated = [&](const Tensor& rows) { return rows.repeat_interleave(counts, 0); };
  const std::vector<std::pair<const char*, Output>> cases{
      {"ce", Output::softmax},   {"ce", Output::tanh},        {"gce", Output::softmax},
      {"mse", Output::sigmoid},  {"exp:tau=4", Output::tanh}, {"moller", Output::sigmoid},
      {"cauchy", Output::linear}};
  for (const auto& [spec, output] : cases) {
    const Tensor y = output == Output::linear ? torch::randn({50, 2}) : torch::randint(2, {50});
    const auto train = [&](const Tensor& features, const Tensor& targets, FitOptions options) {
      const Mlp model({.features = 3, .hidden = {4}, .outputs = 2, .output = output, .seed = 0});
      model->has_scaling.fill_(true);
      options.loss = spec;
      options.epochs = 4;
      options.auto_scale = false;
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
