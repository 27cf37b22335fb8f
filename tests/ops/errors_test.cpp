// Bad input gets an error that names its cause.
#include "support/every_loss.h"

namespace losskit::test {
namespace {

TEST_P(EveryLossOnCpu, NeverBroadcastsInputAgainstTarget) {
  EXPECT_TRUE(fails_naming({"[4, 1]", "[4]"}, [] { call(random({4, 1}), random({4})); }));
  EXPECT_TRUE(fails_naming({"[4, 3]", "[1, 3]"}, [] { call(random({4, 3}), random({1, 3})); }));
}

TEST_P(EveryLossOnCpu, RefusesAWeightOfAnotherRankOrSize) {
  const Tensor y = random({3, 3});
  const Tensor other_rank = per_sample() ? torch::ones({3, 3}) : torch::ones(3);
  EXPECT_TRUE(
      fails_naming({"weight", "[3]", "[3, 3]"}, [&] { call(y, y, {.weight = other_rank}); }));
  EXPECT_TRUE(
      fails_naming({"weight", "[2"}, [&] { call(y, y, {.weight = by_row(torch::ones(2))}); }));
}

TEST_P(EveryLossOnCpu, NeverGuessesTheAxisOfTheOutputs) {
  const Tensor y = random({2, 3, 4});
  if (per_sample()) {
    EXPECT_TRUE(fails_naming({"dim", "[2, 3, 4]"}, [&] { call(y, y); }));
    EXPECT_TRUE(fails_naming({"dim", "unsqueeze"}, [&] { call(y[0][0], y[0][0]); }));
    EXPECT_TRUE(fails_naming({"dim=3", "-3 to 2"}, [&] { call(y, y, {.dim = 3}); }));
    EXPECT_TRUE(fails_naming({"outputs", "[2, 0]"},
                             [] { call(torch::ones({2, 0}), torch::ones({2, 0})); }));
  } else if (info().family != formula::Family::residual) {
    EXPECT_TRUE(fails_naming({"no option dim"}, [&] { call(y, y, {.dim = 1}); }));
  }
}

TEST_P(EveryLossOnCpu, RefusesMixedDevicesAndUnusableTypes) {
  const Tensor y = random({4, 3});
  EXPECT_TRUE(fails_naming({"target", "meta", "cpu"}, [&] { call(y, y.to(torch::kMeta)); }));
  EXPECT_TRUE(fails_naming({"weight", "meta"},
                           [&] { call(y, y, {.weight = by_row(torch::ones(4, torch::kMeta))}); }));
  EXPECT_TRUE(fails_naming({"floating point", "Long"},
                           [&] { call(y.to(torch::kLong), y.to(torch::kLong)); }));
  EXPECT_TRUE(fails_naming({"input", "Complex"}, [&] { call(y.to(torch::kComplexFloat), y); }));
  EXPECT_TRUE(fails_naming({"target", "dense"}, [&] { call(y, y.to_sparse()); }));
}

TEST_P(EveryLossOnCpu, RefusesParametersOutsideTheirDomain) {
  using formula::Domain;
  const std::map<Domain, std::vector<double>> bad_values{
      {Domain::any, {kNan}},
      {Domain::scale, {0, -1, kNan, kInf}},
      {Domain::positive, {0, -1, kNan, kInf}},
      {Domain::fraction, {0, 1, -0.5, kNan}},
      {Domain::non_negative, {-1, kNan, kInf}},
      {Domain::non_zero, {0, kNan, -kInf, 1e-30}},
      {Domain::even, {3, 0, -2, 2.5, kNan}},
      {Domain::flag, {}}};
  const Tensor y = random({4, 3});
  std::vector<Real> earlier;
  for (const formula::Parameter& parameter : info().parameters) {
    for (const double bad : bad_values.at(parameter.domain)) {
      const std::string setting = c10::str(parameter.name, "=", bad);
      const auto with = [&](const Real& value) {
        std::vector<Real> parameters = earlier;
        parameters.push_back(value);
        return [&y, parameters] { detail::call_loss(name(), y, y, parameters, {}); };
      };
      EXPECT_TRUE(fails_naming({setting, "must be"}, with(bad)));
      if (parameter.is_real()) {
        EXPECT_TRUE(fails_naming({setting, "must be"}, with(doubles(bad))));
        EXPECT_TRUE(fails_naming({setting, "must be"}, with(leaf(doubles(bad)))));
        EXPECT_TRUE(fails_naming({parameter.name, "0-d", "[2]"}, with(torch::ones(2))));
      }
    }
    earlier.emplace_back(2.0);
  }
}

TEST_P(EveryLossOnCpu, TellsLogitsFromProbabilities) {
  for (const std::int64_t outputs : {3, 40}) {
    for (const double logit : {-0.5, 1.5}) {
      const Tensor y = random({50, outputs});
      const Tensor t = random({50, outputs});
      y[49][outputs - 1] = logit;
      if (takes_probabilities()) {
        EXPECT_TRUE(fails_naming({"classification_loss"}, [&] { call(y, t); }));
      }
      EXPECT_TRUE(all_finite(call(y, t, {.weight = by_row(torch::arange(50) < 49)})));
    }
  }
}

TEST(Losses, RefuseOptionsThatTheyDoNotHave) {
  const Tensor y = torch::rand({4, 3});
  EXPECT_TRUE(fails_naming({"shifted"}, [&] { cauchy_loss(y, y, 1, {.shifted = true}); }));
  EXPECT_TRUE(
      fails_naming({"reduction"}, [&] { log_exp_loss(y, y, 1, {.reduction = Reduction::sum}); }));
  EXPECT_TRUE(
      fails_naming({"2 or more outputs"}, [&] { smf_loss(y.slice(1, 0, 1), y.slice(1, 0, 1)); }));
  EXPECT_TRUE(fails_naming({"'ce'", "classification_loss"}, [&] { loss(y, y, "ce"); }));
}

}  // namespace
}  // namespace losskit::test
