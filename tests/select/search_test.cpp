// The loss "auto", `tune` and fit_mlp.
#include "support/data.h"

namespace losskit::test {
namespace {

struct NoisyBlobs {
  NoisyBlobs() {
    torch::manual_seed(0);
    truth = torch::arange(300) % 3;
    x = 5 * torch::eye(3, 6).index({truth}) + torch::randn({300, 6});
    flipped = torch::rand(300) < 0.3;
    labels = (truth + flipped * torch::randint(1, 3, {300})) % 3;
  }

  [[nodiscard]] double error(const Mlp& model) const {
    return number((model->predict(x) != truth).to(torch::kDouble).mean());
  }

  Tensor truth, x, flipped, labels;
};

TEST(AutomaticLoss, SeesThroughFlippedLabelsAndReportsItsChoice) {
  const NoisyBlobs data;
  const auto [model, result] = fit_mlp(data.x, data.labels);
  EXPECT_LT(data.error(model), 0.02);
  ASSERT_GT(result.candidates.size(), 3);
  EXPECT_EQ(result.loss, result.candidates.front().loss);
  EXPECT_EQ(result.weight_decay, result.candidates.front().weight_decay);
  EXPECT_TRUE(std::ranges::is_sorted(result.candidates, {}, &LossCandidate::score));
  EXPECT_NEAR(result.candidates.front().error, number(data.flipped.to(torch::kDouble).mean()),
              0.03);
  EXPECT_EQ(result.history.back().number, std::ssize(result.history));
  EXPECT_NO_THROW(classification_loss(model->logits(data.x), data.labels, result.loss));
}

TEST(AutomaticLoss, PicksARobustLossForOutliers) {
  torch::manual_seed(0);
  const Tensor x = 4 * torch::rand({400, 1}) - 2;
  const Tensor wrong = torch::rand({400, 1}) < 0.2;
  const auto [model, result] = fit_mlp(x, x.sin() + 0.05 * torch::randn_like(x) + 30 * wrong);
  EXPECT_LT(number((model->forward(x) - x.sin()).square().mean().sqrt()), 0.02);
  EXPECT_EQ(result.candidates.back().loss, "mse");
  EXPECT_TRUE((result.row_weights < 0.1).equal(wrong.squeeze(1)));
}

TEST(AutomaticLoss, LearnsABalancedPatternWithNoLinearPart) {
  const Tensor bits = (torch::arange(400).unsqueeze(1) / torch::tensor({1, 2, 4, 8})).floor() % 2;
  const Tensor parity = bits.sum(1).to(torch::kLong) % 2;
  EXPECT_TRUE(fit_mlp(bits, parity).model->predict(bits).equal(parity));
}

TEST(AutomaticLoss, DoesNotTakeAPredictableMinorityForOutliers) {
  torch::manual_seed(0);
  const Tensor x = torch::randn({500, 3}).clamp(-2.5, 2.5);
  for (const Tensor& y : {(x.slice(1, 0, 1) > 1).to(torch::kFloat), (2 * x.slice(1, 0, 1)).exp()}) {
    EXPECT_LT(number((fit_mlp(x, y).model->forward(x) - y).square().mean() / y.var()), 0.1);
  }
}

TEST(AutomaticLoss, IsBitIdenticalForAnyNumberOfThreads) {
  const NoisyBlobs data;
  const auto train = [&] {
    return fit_mlp(data.x, data.labels, {.hidden = {{4}}}, {.loss = "auto", .epochs = 60})
        .model->logits(data.x);
  };
  const Tensor first = train();
  const ThreadCount count(1);
  EXPECT_TRUE(train().equal(first));
}

TEST(AutomaticLoss, WorksWithEveryOutputAndWayOfTraining) {
  const NoisyBlobs data;
  const std::vector<FitOptions> ways{{.loss = "auto"},
                                     {.loss = "auto", .learning_rate = 0.01},
                                     {.loss = "auto", .validation_fraction = 0.2},
                                     {.loss = "auto", .epochs = 100, .engine = Engine::autograd},
                                     {.loss = "exp:tau=-0.2", .tune = true}};
  for (const Output output : {Output::softmax, Output::sigmoid, Output::tanh}) {
    for (const FitOptions& options : ways) {
      const Mlp model({.features = 6, .hidden = {4}, .outputs = 3, .output = output, .seed = 0});
      fit(model, data.x, data.labels, options);
      EXPECT_LT(data.error(model), 0.08)
          << static_cast<int>(output) << " " << &options - ways.data();
    }
  }
}

TEST(AutomaticLoss, TheReportedSpecsTrainTheSameObjectives) {
  const NoisyBlobs data;
  const ModelOptions shape{.hidden = {{4}}, .activation = Activation::tanh};
  for (const Tensor& y : {data.labels, data.labels % 2, data.x.slice(1, 0, 1).exp()}) {
    // Untuned, each candidate has one round, so that naming it must give its very score.
    const FitOptions once{.epochs = 30, .optimizer = Optimizer::lbfgs, .tune = false};
    const auto [model, result] = fit_mlp(data.x, y, shape, once);
    for (const LossCandidate& candidate : result.candidates) {
      FitOptions named = once;
      named.loss = candidate.loss;
      const FittedMlp again = fit_mlp(data.x, y, shape, named);
      EXPECT_EQ(again.result.loss, candidate.loss);
      if (candidate.loss.starts_with("exp")) {
        EXPECT_EQ(again.model->options().output, Output::softmax);
      }
      if (candidate.loss == result.loss) {
        EXPECT_NEAR(again.result.history.front().training_loss,
                    result.history.front().training_loss, 1e-5);
      }
    }
  }
  const auto [model, result] = fit_mlp(data.x, data.labels, shape);
  EXPECT_TRUE(fit_mlp(data.x, data.labels, shape, {.loss = result.loss})
                  .model->forward(data.x)
                  .equal(model->forward(data.x)));
  EXPECT_TRUE(fails_naming({"output", "tanh"}, [&] {
    fit_mlp(data.x, data.labels, {.output = Output::tanh}, {.loss = "mse:output=softmax"});
  }));
}

TEST(AutomaticLoss, AnOptionChangesOnlyWhatItNames) {
  const NoisyBlobs data;
  const ModelOptions shape{.hidden = {{4}}};
  const Tensor usual = weights_of(*fit_mlp(data.x, data.labels, shape).model);
  for (const FitOptions& same : {FitOptions{.seed = 0},
                                 {.loss = "auto", .epochs = 500},
                                 {.optimizer = Optimizer::lbfgs},
                                 {.tune = true}}) {
    EXPECT_TRUE(weights_of(*fit_mlp(data.x, data.labels, shape, same).model).equal(usual));
  }
  for (FitOptions options : {FitOptions{.epochs = 40},
                             {.epochs = 40, .optimizer = Optimizer::adaptive},
                             {.epochs = 40, .validation_fraction = 0.2},
                             {.epochs = 40, .seed = 1}}) {
    EXPECT_EQ(fit_mlp(data.x, data.labels, shape, options).result.candidates.size(), 6);
    options.loss = "ce";
    EXPECT_GT(fit_mlp(data.x, data.labels, shape, options).result.weight_decay, 0);
  }
  const FitResult fixed = fit_mlp(data.x, data.labels, shape, {.weight_decay = 0.25}).result;
  EXPECT_EQ(fixed.weight_decay, 0.25);
  EXPECT_EQ(fixed.candidates.back().weight_decay, 0.25);
}

/// A short search on few rows, since the autograd engine takes its 90 networks in turn.
FitResult search_briefly(const Mlp& model, Engine engine = Engine::automatic) {
  const NoisyBlobs data;
  return fit(model, data.x.slice(0, 0, 60), data.truth.slice(0, 0, 60),
             {.loss = "auto", .epochs = 4, .weight_decay = 0, .engine = engine});
}

Mlp small_classifier() { return Mlp({.features = 6, .hidden = {4}, .outputs = 3, .seed = 0}); }

TEST(AutomaticLoss, SearchesOnTheEngineThatSuitsTheModel) {
  const FitResult fused = search_briefly(small_classifier());
  const FitResult autograd = search_briefly(small_classifier(), Engine::autograd);
  // The engines round differently.
  EXPECT_NE(autograd.candidates[0].score, fused.candidates[0].score);
  EXPECT_NEAR(autograd.candidates[0].score, fused.candidates[0].score, 1e-3);

  Mlp extended = small_classifier();
  extended->register_parameter("extra", torch::ones(100'000));
  EXPECT_NEAR(search_briefly(extended).candidates[0].score, autograd.candidates[0].score, 1e-6);
  EXPECT_TRUE(fails_naming({"added parameter"}, [&] { search_briefly(extended, Engine::fused); }));
}

TEST(AutomaticLoss, KeepsFrozenLayersFrozenInTheSearchToo) {
  // A first layer that is frozen at 0 leaves nothing to learn from.
  const Mlp blind = small_classifier();
  blind->weights[0].requires_grad_(false).zero_();
  for (const LossCandidate& candidate : search_briefly(blind).candidates) {
    EXPECT_GT(candidate.error, 0.6);
  }
  EXPECT_TRUE(all_zero(blind->weights[0]));
  EXPECT_LT(search_briefly(small_classifier()).candidates[0].error, 0.2);
}

TEST(AutomaticLoss, LeavesAModelAloneThatValidatesBestAsItCame) {
  const NoisyBlobs data;
  const Mlp model = small_classifier();
  fit(model, data.x, data.truth);
  const Tensor before = weights_of(*model);
  const FitOptions options{.loss = "auto",
                           .epochs = 30,
                           .validation_features = data.x,
                           .validation_targets = data.truth};
  EXPECT_EQ(fit(model, data.x, data.labels, options).best_epoch, 0);
  EXPECT_TRUE(weights_of(*model).equal(before));
}

TEST(AutomaticLoss, CopesWithTwoRowsAndRefusesOtherModules) {
  const Tensor x = torch::tensor({{0.F}, {1.F}});
  EXPECT_TRUE(all_finite(fit_mlp(x, torch::tensor({0, 1})).model->forward(x)));
  EXPECT_TRUE(all_finite(fit_mlp(x, torch::ones(2)).model->forward(x)));
  EXPECT_TRUE(
      fails_naming({"auto", "Mlp"}, [&] { fit(torch::nn::Linear(1, 1), x, x, {.loss = "auto"}); }));
  EXPECT_TRUE(fails_naming({"1000001 classes", "regression"},
                           [&] { fit_mlp(x, torch::tensor({0, 1000000})); }));
}

}  // namespace
}  // namespace losskit::test
