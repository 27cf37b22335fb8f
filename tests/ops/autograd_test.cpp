// Everything that autograd may ask of a loss.
#include "support/every_loss.h"

namespace losskit::test {
namespace {

using torch::autograd::grad;

TEST_P(EveryLossOnCpu, HasItsOwnFunction) {
  const std::string function = call(leaf(random({4, 3})), random({4, 3})).grad_fn()->name();
  std::string letters = name();
  std::erase(letters, '_');
  std::string lower = function;
  std::ranges::transform(function, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  EXPECT_NE(lower.find("lossfunction<losskit::formula::" + letters + ">"), std::string::npos)
      << function;
}

TEST_P(EveryLoss, ScalesWithTheIncomingGradient) {
  const Tensor y = leaf(random({2, 3}));
  const Tensor t = random({2, 3});
  EXPECT_TRUE(close(grad({3 * call(y, t)}, {y})[0], 3 * expected(y, t).gradient));
  if (pooled()) {
    return;
  }
  const LossOptions none{.reduction = Reduction::none};
  const Tensor plain = expected(y, t, none).gradient;
  const auto shape = term_shape(2, 3);
  EXPECT_TRUE(close(grad({call(y, t, none)}, {y}, {by_row(doubles({0., 2.})).expand(shape)})[0],
                    doubles({{0.}, {2.}}) * plain));
  EXPECT_TRUE(close(grad({call(y, t, none)}, {y}, {doubles(5.).expand(shape)})[0], 5 * plain));
}

TEST_P(EveryLoss, Float16GradientsSurviveUntilALossScaleReachesThem) {
  const Tensor y = leaf(random({50000, 4}, torch::kHalf));
  const Tensor t = random({50000, 4}, torch::kHalf);
  const Tensor scaled = grad({4096 * call(y, t).to(torch::kFloat)}, {y})[0];
  EXPECT_TRUE(close(scaled, 4096 * expected(y, t).gradient, 2e-3, 1e-6));
}

TEST_P(EveryLoss, AScaledHalfGradientIsRoundedOnce) {
  for (const torch::Dtype type : {torch::kBFloat16, torch::kHalf}) {
    const Tensor y = leaf(random({500, 3}, type));
    const Tensor t = random({500, 3}, type);
    const Tensor wanted = (3 * expected(y, t).gradient).to(type);
    // Computing in float32 moves a few entries across a boundary. Rounding twice moves a third.
    EXPECT_LT(number(grad({3 * call(y, t)}, {y})[0].ne(wanted).sum()), 0.01 * y.numel()) << type;
  }
}

TEST_P(EveryLoss, EveryOperandHasItsTrueFirstAndSecondDerivatives) {
  const Tensor zeroed = torch::rand(term_shape(4, 3), torch::kDouble);
  zeroed[1] = 0;
  for (const Tensor& weight : {zeroed, by_row(torch::rand(4, torch::kDouble)), doubles(0.7)}) {
    for (const Reduction reduction : reductions()) {
      SCOPED_TRACE(c10::str(weight.sizes(), " ", int(reduction)));
      const Tensor upstream = torch::randn(
          reduction == Reduction::none ? term_shape(4, 3) : std::vector<std::int64_t>{},
          torch::kDouble);
      const std::vector<Tensor> point{leaf(random({4, 3})), leaf(random({4, 3})), leaf(weight),
                                      leaf(upstream)};
      std::vector<Tensor> directions;
      directions.reserve(point.size());
      for (const Tensor& operand : point) {
        directions.push_back(torch::randn_like(operand));
      }
      const auto value = [&](const std::vector<Tensor>& at) {
        return (call(at[0], at[1], {.weight = at[2], .reduction = reduction}) * at[3]).sum();
      };
      const auto slope = [&](const std::vector<Tensor>& at, bool create_graph) {
        const auto gradients = grad({value(at)}, at, {}, create_graph, create_graph);
        Tensor total = doubles(0.);
        for (std::size_t i = 0; i < at.size(); ++i) {
          total = total + (gradients[i] * directions[i]).sum();
        }
        return total;
      };

      const auto first = grad({value(point)}, point);
      const auto second = grad({slope(point, true)}, point);
      EXPECT_TRUE(close(slope(point, true), slope(point, false)));
      for (std::size_t i = 0; i < point.size(); ++i) {
        const auto with = [&](const Tensor& moved) {
          std::vector<Tensor> at = point;
          at[i] = leaf(moved);
          return at;
        };
        EXPECT_TRUE(close(
            first[i], numerical_gradient([&](const Tensor& x) { return value(with(x)); }, point[i]),
            1e-5, 1e-6))
            << i;
        EXPECT_TRUE(close(
            second[i],
            numerical_gradient([&](const Tensor& x) { return slope(with(x), false); }, point[i]),
            1e-5, 1e-6))
            << i;
      }
    }
  }
}

TEST_P(EveryLoss, TensorParametersActAsNumbersAndHaveGradients) {
  const Tensor y = random({5, 3});
  const Tensor t = random({5, 3});
  for (std::size_t i = 0; i < info().parameters.size() && info().parameters[i].is_real(); ++i) {
    const auto with = [&](const Real& parameter, const Tensor& input) {
      std::vector<Real> parameters(i, 0.5);
      const auto* tensor = std::get_if<Tensor>(&parameter);
      parameters.push_back(tensor != nullptr ? Real(place(*tensor)) : parameter);
      return detail::call_loss(name(), place(input), place(t), parameters, {}).cpu();
    };
    const Tensor input = leaf(y);
    const Tensor parameter = leaf(doubles(0.75));
    const Tensor input_gradient = grad({with(0.75, input)}, {input})[0];
    for (const Tensor& form : {parameter, parameter.detach(), torch::tensor(0.75F)}) {
      EXPECT_TRUE(close(with(form, y), with(0.75, y)));
      EXPECT_TRUE(close(grad({with(form, input)}, {input})[0], input_gradient));
    }
    EXPECT_TRUE(close(
        grad({with(parameter, y)}, {parameter})[0],
        numerical_gradient([&](const Tensor& x) { return with(number(x), y); }, parameter), 1e-6));
  }
}

TEST_P(EveryLoss, BackwardTwiceGivesTheSameGradient) {
  const Tensor y = leaf(random({5, 3}));
  const Tensor t = random({5, 3});
  const Tensor value = call(y, t);
  const Tensor first = grad({value}, {y}, {}, /*retain_graph=*/true)[0];
  EXPECT_TRUE(close(first, expected(y, t).gradient));
  first.fill_(99);
  EXPECT_TRUE(close(grad({value}, {y})[0], expected(y, t).gradient));
  EXPECT_TRUE(fails_naming({"second time"}, [&] { grad({value}, {y}); }));
}

TEST_P(EveryLoss, TheResultMayBeChangedInPlace) {
  const Tensor y = leaf(random({5, 3}));
  const Tensor t = random({5, 3});
  for (const Reduction reduction : reductions()) {
    const Tensor value = call(y, t, {.reduction = reduction}).mul_(3);
    EXPECT_TRUE(
        close(grad({value.sum()}, {y})[0], 3 * expected(y, t, {.reduction = reduction}).gradient));
  }
}

TEST_P(EveryLossOnCpu, AnOperandChangedInPlaceIsAutogradsError) {
  for (const bool change_target : {false, true}) {
    const Tensor y = leaf(random({5, 3})).clone();
    const Tensor t = random({5, 3});
    const Tensor value = call(y, t);
    (change_target ? t : y).mul_(0.5);
    EXPECT_TRUE(fails_naming({"inplace"}, [&] { value.backward(); }));
  }
}

TEST_P(EveryLoss, WorksInInferenceModeAndOnMetaTensors) {
  const Tensor y = random({5, 3});
  const Tensor t = random({5, 3});
  for (const Reduction reduction : reductions()) {
    const Tensor wanted = expected(y, t, {.reduction = reduction}).value;
    const Tensor meta =
        loss(leaf(y.to(torch::kMeta)), t.to(torch::kMeta), spec(), {.reduction = reduction});
    EXPECT_EQ(meta.sizes(), wanted.sizes());
    meta.sum().backward();
    const c10::InferenceMode inference;
    EXPECT_TRUE(close(call(y.clone(), t.clone(), {.reduction = reduction}), wanted));
  }
}

TEST(Exp, SecondDerivativeDoesNotTreatTheExponentialAsAConstant) {
  const Tensor y = leaf(doubles({{0.}}));
  const Tensor first = grad({exp_loss(y, doubles({{1.}}), 1.0)}, {y}, {}, true, true)[0];
  EXPECT_NEAR(number(grad({first}, {y})[0]), 6 * std::numbers::e, 1e-12);
}

TEST(MEstimators, SecondDerivativeAtAPerfectFitIsOne) {
  for (const char* spec : {"l2", "fair", "huber", "cauchy", "geman_mcclure", "lmls", "welsch",
                           "tukey", "charbonnier", "log_cosh", "barron"}) {
    const Tensor y = leaf(doubles({0.}));
    const Tensor first = grad({loss(y, doubles({0.}), spec)}, {y}, {}, true, true)[0];
    EXPECT_NEAR(number(grad({first}, {y})[0]), 1, 1e-12) << spec;
  }
}

TEST(Exp, ALearntTauKeepsTheHandWrittenGradientAndMixedDerivatives) {
  const Tensor far = leaf(torch::tensor({{10.F, 0.F}}));
  const Tensor value = exp_loss(far, 0 * far.detach(), leaf(torch::tensor(0.1F)));
  EXPECT_TRUE(close(grad({value}, {far})[0], doubles({{kInf, 0.}})));

  // With y = τ and t = 0 the loss is τ exp(τ).
  const Tensor tau = leaf(doubles(1.));
  const Tensor first =
      grad({exp_loss(tau.view({1, 1}), doubles({{0.}}), tau)}, {tau}, {}, true, true)[0];
  EXPECT_NEAR(number(first), 2 * std::numbers::e, 1e-12);
  EXPECT_NEAR(number(grad({first}, {tau})[0]), 3 * std::numbers::e, 1e-12);
}

TEST(Moller, AGradientThatOverflowsTheInputsTypeCanBeScaledBack) {
  const Tensor y = leaf(torch::tensor({1.F}));
  EXPECT_NEAR(number(grad({moller_loss(y, doubles({11.})).log()}, {y})[0]), -20, 1e-5);
}

}  // namespace
}  // namespace losskit::test
