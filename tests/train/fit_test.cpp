// `fit` on an Mlp, with each engine.
#include "support/data.h"

namespace losskit::test {
namespace {

class Fit : public testing::TestWithParam<Engine> {
 protected:
  void SetUp() override { torch::manual_seed(0); }

  static FitResult train(const Mlp& model, const Tensor& x, const Tensor& y,
                         FitOptions options = {}) {
    options.engine = GetParam();
    return fit(model, x, y, options);
  }
  static FitResult train_on_thyroid(const Mlp& model, const FitOptions& options = {}) {
    return train(model, thyroid().features, thyroid().labels, options);
  }
};

INSTANTIATE_TEST_SUITE_P(Engines, Fit, testing::Values(Engine::autograd, Engine::fused),
                         [](const auto& each) { return each.index == 0 ? "autograd" : "fused"; });

std::vector<std::string> papers_exponential_losses() {
  std::vector<std::string> specs;
  for (const double value : {0.1, 0.5, 2.0, 10.0}) {
    for (const char* start : {"exp:tau=", "exp:tau=-", "moller:alpha="}) {
      specs.push_back(c10::str(start, value));
    }
  }
  return specs;
}

TEST_P(Fit, ClassifiesWithEveryLossAndOutput) {
  for (const Output output : {Output::softmax, Output::sigmoid, Output::tanh}) {
    for (const char* spec : {"", "mse", "zedm", "smf", "log_exp:tau=2", "l2", "l1", "fair", "huber",
                             "cauchy", "geman_mcclure", "lmls"}) {
      const Mlp model = thyroid_model(output);
      train_on_thyroid(model, {.loss = spec, .epochs = 200});
      // Two of them may give up on the rarest class, which is 14% of the rows.
      const bool may_give_up = spec == std::string("l1") || spec == std::string("geman_mcclure");
      EXPECT_LT(thyroid_error(model), may_give_up ? 0.2 : 0.05)
          << spec << " " << static_cast<int>(output);
    }
  }
}

TEST_P(Fit, TrainsAtEveryParameterOfThePaper) {
  const Tensor labels = torch::arange(330) % 11;
  const Tensor x = 4 * torch::randn({11, 8}).index_select(0, labels) + torch::randn({330, 8});
  const Curve curve;
  for (const std::string& spec : papers_exponential_losses()) {
    SCOPED_TRACE(spec);
    const Mlp three = thyroid_model();
    const FitResult result = train_on_thyroid(three, {.loss = spec});
    EXPECT_TRUE(std::ranges::all_of(result.history,
                                    [](const Epoch& e) { return std::isfinite(e.training_loss); }));
    EXPECT_LT(thyroid_error(three), 0.1);  // ignoring any one class would give 0.14 or more

    const Mlp eleven(
        {.features = 8, .hidden = {16}, .outputs = 11, .output = Output::tanh, .seed = 0});
    train(eleven, x, labels, {.loss = spec});
    EXPECT_LT(error_rate(eleven->predict(x), labels), 0.05);

    const Mlp regressor = Curve::model();
    train(regressor, curve.x, curve.y, {.loss = spec});
    EXPECT_LT(curve.rmse(regressor), 0.2 * number(curve.y.std()));
  }
}

TEST_P(Fit, FullBatchLossNeverRisesAndIsTheShiftedValue) {
  const Tensor targets = 2 * torch::one_hot(thyroid().labels) - 1;
  for (const Optimizer optimizer : {Optimizer::adaptive, Optimizer::lbfgs}) {
    for (const char* spec :
         {"mse", "exp:tau=2,shifted=1", "zedm:shifted=1", "moller:beta=1,shifted=1"}) {
      const Mlp model = thyroid_model();
      const FitResult result =
          train_on_thyroid(model, {.loss = spec, .epochs = 20, .optimizer = optimizer});
      ASSERT_EQ(result.history.size(), 20);
      EXPECT_TRUE(std::ranges::is_sorted(result.history, std::greater<>(), &Epoch::training_loss));
      EXPECT_TRUE(close(doubles(result.history.back().training_loss),
                        loss(model->logits(thyroid().features).tanh(), targets, spec), 1e-4))
          << spec;
    }
  }
}

TEST_P(Fit, RegressesInTheTargetsUnitsAndResistsOutliers) {
  const Curve curve;
  const Tensor spoilt =
      torch::where(torch::arange(201).unsqueeze(1) % 10 == 5, curve.y + 150, curve.y);
  const auto rmse_with = [&](const char* spec, const Tensor& y) {
    const Mlp model = Curve::model();
    train(model, curve.x, y, {.loss = spec, .epochs = 200, .optimizer = Optimizer::lbfgs});
    return curve.rmse(model);
  };
  EXPECT_LT(rmse_with("", curve.y.squeeze(1)), 0.2);
  EXPECT_GT(rmse_with("mse", spoilt), 10);
  EXPECT_LT(rmse_with("cauchy:c=0.2", spoilt), 1);
}

TEST_P(Fit, TakesConstantColumnsAndLargeOffsets) {
  const Tensor labels = torch::arange(100) % 2;
  const Tensor x =
      torch::stack({torch::full(100, 0.1, torch::kDouble), 1.7e9 + labels.to(torch::kDouble)}, 1);
  const Mlp model({.features = 2, .hidden = {2}, .outputs = 1, .output = Output::sigmoid});
  train(model, x, labels, {.epochs = 50});
  EXPECT_EQ(error_rate(model->predict(x), labels), 0);
  EXPECT_TRUE(close(model->feature_scale, doubles({1., 0.5})));

  const Mlp constant({.features = 2, .outputs = 1, .output = Output::linear});
  train(constant, x, torch::full(100, 7.0));
  EXPECT_TRUE(close(constant->forward(x), torch::full({100, 1}, 7.0), 1e-4));
}

TEST_P(Fit, AColumnThatVariesOnlyByRoundingIsConstant) {
  const Tensor useful = torch::linspace(-1, 1, 100, torch::kDouble);
  const Tensor rounded =
      torch::where(torch::arange(100) % 2 == 0, doubles(0.3), doubles(0.1 + 0.2));
  const Mlp model(
      {.features = 2, .hidden = {4}, .outputs = 1, .output = Output::linear, .seed = 0});
  train(model, torch::stack({useful, rounded}, 1), useful);
  EXPECT_TRUE(
      close(model->forward(torch::stack({useful, rounded + 0.01}, 1)).squeeze(1), useful, 0, 0.05));
}

TEST_P(Fit, MiniBatchesAreSeeded) {
  const auto weights_with = [](std::uint64_t seed) {
    const Mlp model = thyroid_model(Output::softmax);
    train_on_thyroid(model, {.epochs = 20, .batch_size = 16, .learning_rate = 0.03, .seed = seed});
    EXPECT_LT(thyroid_error(model), 0.05);
    return weights_of(*model);
  };
  EXPECT_TRUE(weights_with(1).equal(weights_with(1)));
  EXPECT_FALSE(weights_with(1).equal(weights_with(2)));
}

TEST_P(Fit, EarlyStoppingRestoresTheBestWeights) {
  const Tensor x = torch::randn({160, 10});
  const Tensor y = x.select(1, 0) + torch::randn(160);
  for (const Output output : {Output::linear, Output::tanh}) {
    const Tensor targets = output == Output::linear ? y : (y > 0).to(torch::kLong);
    const Mlp model({.features = 10, .hidden = {20}, .outputs = 1, .output = output});
    const FitResult result = train(model, x.slice(0, 0, 60), targets.slice(0, 0, 60),
                                   {.validation_features = x.slice(0, 60),
                                    .validation_targets = targets.slice(0, 60),
                                    .patience = 30});
    ASSERT_EQ(result.stop_reason, StopReason::patience);
    ASSERT_GT(result.best_epoch, 0);
    const Tensor predicted = model->predict(x.slice(0, 60)).flatten();
    const double error = output == Output::linear
                             ? number((predicted - y.slice(0, 60)).square().mean().sqrt())
                             : error_rate(predicted, targets.slice(0, 60));
    EXPECT_NEAR(error, result.history[result.best_epoch - 1].validation_error, 1e-5);
    EXPECT_NEAR(error,
                std::ranges::min(result.history, {}, &Epoch::validation_error).validation_error,
                1e-5);
    EXPECT_LT(error, result.history.back().validation_error);
    EXPECT_TRUE(close(model->feature_mean, x.slice(0, 0, 60).mean(0), 1e-5, 1e-6));
  }
}

TEST_P(Fit, HoldsOutAFractionAndScalesWithoutIt) {
  const Mlp model = thyroid_model();
  const FitResult result =
      train_on_thyroid(model, {.loss = "exp:tau=0.1", .validation_fraction = 0.2});
  const double misclassified = result.history[0].validation_error * 43;
  EXPECT_NEAR(misclassified, std::round(misclassified), 1e-9);
  EXPECT_LT(thyroid_error(model), 0.06);
  EXPECT_FALSE(close(model->feature_mean, thyroid().features.mean(0)));
}

TEST_P(Fit, TheCallbackSeesTheCurrentModelAndCanCancel) {
  const Mlp model = thyroid_model();
  Tensor last_seen;
  const auto on_epoch = [&](const Epoch& epoch) {
    last_seen = weights_of(*model);
    return epoch.number < 7;
  };
  const FitResult result = train_on_thyroid(model, {.on_epoch = on_epoch});
  EXPECT_EQ(result.stop_reason, StopReason::cancelled);
  EXPECT_EQ(result.history.size(), 7);
  const Mlp same = thyroid_model();
  train_on_thyroid(same, {.epochs = 7});
  EXPECT_TRUE(last_seen.equal(weights_of(*same)) && last_seen.equal(weights_of(*model)));
}

TEST_P(Fit, AFailureLeavesTheModelAsItWas) {
  const Curve curve;
  const Mlp model = Curve::model();
  EXPECT_TRUE(
      fails_naming({"diverged"}, [&] { train(model, curve.x, curve.y, {.learning_rate = 1e30}); }));
  if (GetParam() == Engine::fused) {  // torch's own Adam refuses this rate for float32
    const FitOptions one_step{.epochs = 1, .batch_size = 999, .learning_rate = 1e39};
    EXPECT_TRUE(fails_naming({"diverged"}, [&] { train(model, curve.x, curve.y, one_step); }));
  }
  EXPECT_TRUE(weights_of(*model).equal(weights_of(*Curve::model())));
  EXPECT_FALSE(model->has_scaling.item<bool>());
}

TEST_P(Fit, NamesWhatIsWrongWithTheData) {
  const Tensor& x = thyroid().features;
  const Tensor& y = thyroid().labels;
  const auto training = [](const Tensor& features, const Tensor& targets,
                           const FitOptions& options = {}) {
    return [=] { train(thyroid_model(), features, targets, options); };
  };
  const auto with = [](const Tensor& data, double value) {
    Tensor changed = data.to(torch::kDouble, false, /*copy=*/true);
    changed[17] = value;
    return changed;
  };
  EXPECT_TRUE(fails_naming({"features", "NaN", "row 17"}, training(with(x, kNan), y)));
  EXPECT_TRUE(fails_naming({"features", "infinity", "row 17"}, training(with(x, kInf), y)));
  EXPECT_TRUE(fails_naming({"targets", "NaN", "row 17"}, training(x, with(y, kNan))));
  EXPECT_TRUE(fails_naming({"row 17", "0.5", "linear"}, training(x, with(y, 0.5))));
  EXPECT_TRUE(fails_naming({"row 17", "is 3", "0 to 2"}, training(x, with(y, 3))));
  EXPECT_TRUE(fails_naming({"single class"}, training(x, 0 * y)));
  EXPECT_TRUE(fails_naming({"215 rows", "has 214"}, training(x, y.slice(0, 1))));
  EXPECT_TRUE(fails_naming({"empty"}, training(x.slice(0, 0, 0), y.slice(0, 0, 0))));
  EXPECT_TRUE(fails_naming({"[N, 5]", "[215, 4]"}, training(x.slice(1, 1), y)));
  EXPECT_TRUE(fails_naming(
      {"validation_features", "row 17"},
      training(x, y, {.validation_features = with(x, kNan), .validation_targets = y})));

  EXPECT_TRUE(fails_naming({"epochs", "is 0"}, training(x, y, {.epochs = 0})));
  EXPECT_TRUE(
      fails_naming({"validation_fraction", "is 1"}, training(x, y, {.validation_fraction = 1})));
  EXPECT_TRUE(fails_naming({"lbfgs", "batch_size"},
                           training(x, y, {.optimizer = Optimizer::lbfgs, .batch_size = 8})));
  EXPECT_TRUE(fails_naming({"levenberg_marquardt"},
                           training(x, y, {.optimizer = Optimizer::levenberg_marquardt})));
  EXPECT_TRUE(fails_naming({"'ce'", "regression"},
                           [] { train(Curve::model(), Curve().x, Curve().y, {.loss = "ce"}); }));
}

TEST(FitEngines, TakeTheSameSteps) {
  for (const FitOptions& common :
       {FitOptions{.loss = "exp:tau=2", .epochs = 15},
        FitOptions{.epochs = 5, .optimizer = Optimizer::lbfgs},
        FitOptions{.epochs = 5, .batch_size = 50, .validation_fraction = 0.2}}) {
    std::vector<Tensor> weights;
    for (const Engine engine : {Engine::autograd, Engine::fused}) {
      FitOptions options = common;
      options.engine = engine;
      const Mlp model = thyroid_model();
      fit(model, thyroid().features, thyroid().labels, options);
      weights.push_back(weights_of(*model));
    }
    EXPECT_TRUE(close(weights[0], weights[1], 1e-3, 1e-4));
  }
}

TEST(FitEngines, LeaveFrozenLayersAlone) {
  Mlp model = thyroid_model();
  const Tensor frozen = model->weights[0].requires_grad_(false).clone();
  fit(model, thyroid().features, thyroid().labels);
  EXPECT_TRUE(model->weights[0].equal(frozen));
  EXPECT_LT(thyroid_error(model), 0.1);
}

TEST(FitEngines, TakeAnMlpWithAnAddedParameter) {
  Mlp model = thyroid_model();
  model->register_parameter("extra", torch::ones(500));
  fit(model, thyroid().features, thyroid().labels);
  EXPECT_LT(thyroid_error(model), 0.05);
}

TEST_P(Fit, TauStillWeighsRowsInBatchesOfOne) {
  const Tensor x = torch::linspace(-1, 1, 100).unsqueeze(1);
  const Tensor y = torch::where(torch::arange(100).unsqueeze(1) % 5 == 2, x + 10, x);
  const Mlp line({.features = 1, .outputs = 1, .output = Output::linear, .seed = 0});
  train(line, x, y,
        {.loss = "exp:tau=-0.5",
         .epochs = 30,
         .auto_scale = false,
         .batch_size = 1,
         .learning_rate = 0.003});
  EXPECT_TRUE(close(line->forward(x), x, 0, 0.2));  // the squared error would be off by 2
}

TEST_P(Fit, PatienceWaitsForTauToArrive) {
  const FitResult result = train_on_thyroid(
      thyroid_model(),
      {.loss = "exp:tau=-0.1", .epochs = 5000, .validation_fraction = 0.3, .patience = 5});
  EXPECT_EQ(result.stop_reason, StopReason::patience);
  EXPECT_GE(result.history.size(), 255);
}

}  // namespace
}  // namespace losskit::test
