// The named functions and modules, influence and irls_weight.
#include <sstream>

#include "support/every_loss.h"

namespace losskit::test {
namespace {

using In = const Tensor&;

template <class Module>
auto through(Module module) {
  return [module](In y, In t) mutable -> Tensor { return module(y, t); };
}

TEST_P(EveryLossOnCpu, HasAFunctionAndAModuleWithTheOpsDefaults) {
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
      {"welsch", {[](In y, In t) { return welsch_loss(y, t); }, through(nn::WelschLoss())}},
      {"tukey", {[](In y, In t) { return tukey_loss(y, t); }, through(nn::TukeyLoss())}},
      {"charbonnier",
       {[](In y, In t) { return charbonnier_loss(y, t); }, through(nn::CharbonnierLoss())}},
      {"log_cosh", {[](In y, In t) { return log_cosh_loss(y, t); }, through(nn::LogCoshLoss())}},
      {"barron", {[](In y, In t) { return barron_loss(y, t); }, through(nn::BarronLoss())}},
      {"gce", {[](In y, In t) { return gce_loss(y, t); }, through(nn::GceLoss())}},
      {"sce", {[](In y, In t) { return sce_loss(y, t); }, through(nn::SceLoss())}},
  };
  const Tensor y = random({20, 3});
  const Tensor t = random({20, 3});
  const Tensor wanted = loss(y, t, name() + (name().ends_with("exp") ? ":tau=2" : ""));
  for (const Call& interface : interfaces.at(name())) {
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

TEST_P(EveryLossOnCpu, InfluenceAndWeightFollowTheGradient) {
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

TEST(Modules, ForLogitsAndForTheLikelihoodPassOnTheirSettings) {
  const Tensor logits = torch::randn({6, 3});
  const Tensor labels = torch::arange(6) % 3;
  const ClassificationOptions options{.weight = torch::rand(3), .label_smoothing = 0.1};
  nn::ClassificationLoss criterion("gce", options);
  EXPECT_TRUE(criterion(logits, labels).equal(classification_loss(logits, labels, "gce", options)));
  EXPECT_EQ(criterion->clone()->buffers().size(), 1);

  nn::AdaptiveBarronLoss adaptive;
  // At α = 1 the normaliser is 2e K₁(1).
  EXPECT_NEAR(number(adaptive(logits, logits)), std::log(2 * std::numbers::e * 0.6019072301972346),
              1e-6);
  EXPECT_EQ(adaptive->parameters().size(), 1);
}

}  // namespace
}  // namespace losskit::test
