// Which rows a fit keeps together, and how classes are weighted.
#include "support/data.h"

namespace losskit::test {
namespace {

double reported_error(const Tensor& x, const Tensor& y, FitOptions options = {}) {
  options.loss = "ce";
  options.epochs = 100;
  return fit_mlp(x, y, {.hidden = {{16}}, .activation = Activation::tanh}, options)
      .result.candidates.front()
      .error;
}

TEST(Folds, NeverHaveARowOnBothSides) {
  // The labels are random, so only a leak could predict them.
  torch::manual_seed(0);
  const Tensor y = torch::arange(100) % 2;
  const Tensor resampled = torch::randint(100, {600});
  const Tensor x = torch::randn({100, 20});
  EXPECT_GT(reported_error(x.repeat({4, 1}), y.repeat(4)), 0.35);
  EXPECT_GT(reported_error(x.index({resampled}), y.index({resampled})), 0.35);
  EXPECT_GT(reported_error(x.round().repeat({4, 1}), y.repeat(4)), 0.35);
  EXPECT_GT(reported_error(x.repeat({1100, 1}), y.repeat(1100)), 0.35);
}

TEST(Folds, AndTheValidationSplitKeepGroupsWhole) {
  torch::manual_seed(0);
  const Tensor groups = torch::arange(400) % 100;
  const Tensor x = torch::randn({100, 20}).index({groups}) + 0.01 * torch::randn({400, 20});
  const Tensor y = groups % 2;
  EXPECT_LT(reported_error(x, y), 0.1);
  EXPECT_GT(reported_error(x, y, {.groups = groups}), 0.35);
  const FitOptions validated{
      .loss = "ce", .groups = groups, .tune = false, .validation_fraction = 0.4};
  EXPECT_GT(fit_mlp(x, y, {}, validated).result.history.back().validation_error, 0.3);

  EXPECT_TRUE(fails_naming({"2 or more groups"}, [&] { reported_error(x, y, {.groups = 0 * y}); }));
  EXPECT_TRUE(fails_naming({"groups", "400"}, [&] { reported_error(x, y, {.groups = x}); }));
}

TEST(ClassWeights, MoveTheProbabilitiesAsBayesRuleSays) {
  // The feature says nothing, and one row in five has class 1.
  const Tensor x = torch::zeros({100, 1});
  const Tensor y = (torch::arange(100) % 5 == 0).to(torch::kLong);
  const auto probability_with = [&](const FitOptions& options) {
    const Mlp model({.features = 1, .outputs = 2, .seed = 0});
    fit(model, x, y, options);
    return number(model->forward(x)[0][1]);
  };
  EXPECT_NEAR(probability_with({}), 0.2, 1e-3);
  EXPECT_NEAR(probability_with({.class_weight = {1, 16}}), 0.8, 1e-3);
  EXPECT_NEAR(probability_with({.sample_weight = 1 + y, .balance_classes = true}), 0.5, 1e-3);
  EXPECT_NEAR(probability_with(
                  {.class_weight = {1, 16}, .validation_features = x, .validation_targets = y}),
              0.8, 1e-2);

  EXPECT_TRUE(
      fails_naming({"1 entries", "2 classes"}, [&] { probability_with({.class_weight = {1}}); }));
  EXPECT_TRUE(fails_naming({"0 or more"}, [&] { probability_with({.class_weight = {1, -1}}); }));
  EXPECT_TRUE(fails_naming({"single class"}, [&] { probability_with({.class_weight = {1, 0}}); }));
  EXPECT_TRUE(fails_naming({"regression"}, [&] { fit_mlp(x, x, {}, {.balance_classes = true}); }));
}

TEST(Labels, ThatAreReallyAmountsAreRefusedBeforeTheyTakeMemory) {
  const Tensor prices = 1'700'000'000 + torch::arange(20);
  EXPECT_TRUE(fails_naming({"regression"}, [&] {
    fit_mlp(torch::randn({20, 1}), prices, {},
            {.balance_classes = true, .validation_fraction = 0.2});
  }));
}

}  // namespace
}  // namespace losskit::test
