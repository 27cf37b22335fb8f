// The loss "auto", `tune` and fit_mlp.
#include "support/checks.h"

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
  EXPECT_EQ(result.candidates.back().loss, "l2");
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
