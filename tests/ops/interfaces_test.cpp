// The named functions and modules, influence and irls_weight, and classification_loss.
#include <sstream>

#include "support/every_loss.h"

namespace losskit::test {
namespace {

using torch::autograd::grad;
using In = const Tensor&;

template <class Module>
auto through(Module module) {
  return [module](In y, In t) mutable -> Tensor { return module(y, t); };
}

TEST_P(EveryLoss, HasAFunctionAndAModuleWithTheOpsDefaults) {
  using Call = std::function<Tensor(In, In)>;
  const std::map<std::string, std::array<Call, 2>> interfaces{
      {"mse", {[](In y, In t) { return losskit::mse_loss(y, t); }, through(nn::MseLoss())}},
      {"categorical_cross_entropy",
       {[](In y, In t) { return categorical_cross_entropy_loss(y, t); },
        through(nn::CategoricalCrossEntropyLoss())}},
      {"binary_cross_entropy",
       {[](In y, In t) { return binary_cross_entropy_loss(y, t); },
        through(nn::BinaryCrossEntropyLoss())}},
      {"zedm", {[](In y, In t) { return zedm_loss(y, t); }, through(nn::ZedmLoss())}},
      {"smf", {[](In y, In t) { return smf_loss(y, t); }, through(nn::SmfLoss())}},
      {"moller", {[](In y, In t) { return moller_loss(y, t); }, through(nn::MollerLoss())}},
      {"exp", {[](In y, In t) { return exp_loss(y, t, 2); }, through(nn::ExpLoss(2))}},
      {"log_exp", {[](In y, In t) { return log_exp_loss(y, t, 2); }, through(nn::LogExpLoss(2))}},
      {"l2", {[](In y, In t) { return l2_loss(y, t); }, through(nn::L2Loss())}},
      {"l1", {[](In y, In t) { return losskit::l1_loss(y, t); }, through(nn::L1Loss())}},
      {"fair", {[](In y, In t) { return fair_loss(y, t); }, through(nn::FairLoss())}},
      {"huber", {[](In y, In t) { return losskit::huber_loss(y, t); }, through(nn::HuberLoss())}},
      {"cauchy", {[](In y, In t) { return cauchy_loss(y, t); }, through(nn::CauchyLoss())}},
      {"geman_mcclure",
       {[](In y, In t) { return geman_mcclure_loss(y, t); }, through(nn::GemanMcClureLoss())}},
      {"lmls", {[](In y, In t) { return lmls_loss(y, t); }, through(nn::LmlsLoss())}},
  };
  const Tensor y = random({20, 3});
  const Tensor t = random({20, 3});
  const Tensor wanted = loss(y, t, GetParam() + (GetParam().ends_with("exp") ? ":tau=2" : ""));
  for (const Call& interface : interfaces.at(GetParam())) {
    EXPECT_TRUE(interface(y, t).equal(wanted));
  }
}

TEST(Modules, PassOnParametersOptionsAndWeights) {
  const Tensor y = torch::rand({4, 3});
  const Tensor t = torch::rand({4, 3});
  const Tensor weight = torch::rand({4, 1});
  nn::MollerLoss module(0.5, 2, {.reduction = Reduction::sum, .shifted = true});
  EXPECT_TRUE(
      module(y, t, weight)
          .equal(moller_loss(y, t, 0.5, 2,
                             {.weight = weight, .reduction = Reduction::sum, .shifted = true})));
  EXPECT_TRUE(torch::nn::AnyModule(module).forward(y, t).equal(module(y, t)));
  EXPECT_EQ(c10::str(*module), "losskit::nn::Loss(moller, alpha=0.5, beta=2)");
}

TEST(Modules, OwnTheirTensors) {
  const Tensor y = torch::rand({4, 3});
  const Tensor t = torch::rand({4, 3});
  nn::ExpLoss module(leaf(torch::tensor(2.F)), {.weight = torch::ones(4)});
  ASSERT_EQ(module->parameters().size(), 1);
  ASSERT_EQ(module->buffers().size(), 1);

  const auto copy = std::dynamic_pointer_cast<nn::ExpLoss::ContainedType>(module->clone());
  module->parameters()[0].detach().fill_(5);
  EXPECT_TRUE(close(module(y, t), exp_loss(y, t, 5), 1e-6));
  EXPECT_TRUE(close(copy->forward(y, t), exp_loss(y, t, 2), 1e-6));
}

TEST_P(EveryLoss, InfluenceAndWeightFollowTheGradient) {
  const Tensor r = torch::linspace(-3, 3, 38, torch::kDouble);
  if (!formula::is_function_of_residual(info().family)) {
    EXPECT_TRUE(fails_naming({"influence", "residual alone"}, [&] { influence(r, spec()); }));
    EXPECT_TRUE(fails_naming({"irls_weight", "residual alone"}, [&] { irls_weight(r, spec()); }));
    return;
  }
  const Tensor column = r.unsqueeze(1);
  const Tensor psi =
      -expected(0 * column, column, {.reduction = Reduction::sum}).gradient.squeeze(1);
  for (const Tensor& form : {r, leaf(r)}) {
    EXPECT_TRUE(close(influence(form, spec()), psi));
    EXPECT_TRUE(close(irls_weight(form, spec()), psi / r));
  }
  EXPECT_TRUE(close(influence(r.to(torch::kHalf), spec()), psi, 0.02));
  const double tiny = info().name == "l1" ? 1e-6 : 1e-9;
  EXPECT_TRUE(
      close(irls_weight(doubles(0.), spec()), influence(doubles(tiny), spec()) / tiny, 1e-8));
  EXPECT_TRUE(std::isnan(number(irls_weight(doubles(kNan), spec()))));
}

TEST(ClassificationLoss, CrossEntropyAgreesWithTorch) {
  torch::manual_seed(0);
  const Tensor logits = 3 * torch::randn({9, 4}, torch::kDouble);
  const Tensor labels = torch::arange(9) % 4;
  const Tensor one_hot = torch::one_hot(labels).to(torch::kDouble);
  EXPECT_TRUE(
      close(classification_loss(logits, labels), torch::cross_entropy_loss(logits, labels)));
  EXPECT_TRUE(close(classification_loss(logits, labels, "ce", {.output = Output::sigmoid}),
                    torch::binary_cross_entropy_with_logits(logits, one_hot)));
  EXPECT_TRUE(close(classification_loss(logits, labels, "ce", {.output = Output::tanh}),
                    torch::binary_cross_entropy((1 + logits.tanh()) / 2, one_hot), 1e-6));
  EXPECT_TRUE(close(classification_loss(logits, labels, "exp:tau=-2", {.output = Output::tanh}),
                    exp_loss(logits.tanh(), 2 * one_hot - 1, -2)));
}

TEST(ClassificationLoss, SurvivesExtremeLogitsAndEmptyBatches) {
  const Tensor masked = leaf(doubles({{0., -kInf, 0.}}));
  const Tensor value = classification_loss(masked, torch::tensor({0}));
  EXPECT_NEAR(number(value), std::log(2), 1e-12);
  EXPECT_TRUE(close(grad({value}, {masked})[0], doubles({{-0.5, 0., 0.5}})));

  const Tensor wrong = leaf(torch::tensor({{30.F}}));
  classification_loss(wrong, torch::tensor({0}), "binary_cross_entropy",
                      {.output = Output::sigmoid})
      .backward();
  EXPECT_FLOAT_EQ(wrong.grad().item<float>(), 1);
  EXPECT_EQ(number(classification_loss(torch::empty({0, 3}), torch::empty(0, torch::kLong))), 0);
}

TEST(ClassificationLoss, NamesWhatIsWrong) {
  const Tensor logits = torch::zeros({2, 3});
  const Tensor labels = torch::tensor({0, 1});
  EXPECT_TRUE(
      fails_naming({"row 1", "is 3", "0 to 2"}, [&] { classification_loss(logits, 3 * labels); }));
  EXPECT_TRUE(
      fails_naming({"[2, 3]", "[1]"}, [&] { classification_loss(logits, labels.slice(0, 1)); }));
  EXPECT_TRUE(fails_naming({"softmax", "'ce'"},
                           [&] { classification_loss(logits, labels, "binary_cross_entropy"); }));
}

TEST(ClassificationLoss, ActivatesHalfTypesInFloat32) {
  const Tensor logit = leaf(torch::tensor({{4.F}}).to(torch::kBFloat16));
  const Tensor value =
      classification_loss(logit, torch::tensor({0}), "mse", {.output = Output::tanh});
  EXPECT_EQ(value.scalar_type(), torch::kBFloat16);
  EXPECT_NEAR(number(grad({value}, {logit})[0]), 2 * (std::tanh(4) + 1) / std::pow(std::cosh(4), 2),
              1e-4);
}

}  // namespace
}  // namespace losskit::test
