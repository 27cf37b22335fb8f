// The accuracy of the kernels. CTest runs it once for each instruction set.
#include "kernels/cpu/flush_denormals.h"
#include "support/every_loss.h"

namespace losskit::test {
namespace {

TEST_P(EveryLoss, Float32FollowsFloat64OverFortyDecades) {
  if (pooled()) {
    GTEST_SKIP() << "has no terms; see LogExp.NeitherOverflowsNorLosesDigits";
  }
  const Tensor sizes = torch::logspace(-20, takes_probabilities() ? 0 : 20, 4001).unsqueeze(1);
  const Tensor zeros = torch::zeros_like(sizes);
  const Tensor y =
      takes_probabilities() ? torch::cat({sizes, 1 - sizes}, 1) : torch::cat({zeros, zeros}, 1);
  const Tensor t =
      takes_probabilities() ? torch::full_like(y, 0.25) : torch::cat({sizes, zeros}, 1);
  const Outcome narrow = run(y, t, {.reduction = Reduction::none});
  const Outcome wide =
      run(y.to(torch::kDouble), t.to(torch::kDouble), {.reduction = Reduction::none});
  for (const auto& [actual, wanted] :
       {std::pair(narrow.value, wide.value), {narrow.gradient, wide.gradient}}) {
    // An exponential magnifies the rounding of its exponent, so it is judged where that is modest.
    const bool exponential =
        info().log_exp_tau != nullptr || info().name == "welsch" || info().name == "barron";
    const double range = exponential ? 1e10 : 1e36;
    const double floor = info().name == "sce" ? 1e-6 : 0;  // its gradient passes through 0
    const Tensor judged = (wanted.abs() > 1 / range) & (wanted.abs() < range);
    EXPECT_TRUE(close(actual.index({judged}), wanted.index({judged}), 1e-5, floor));
  }
}

TEST(Elementary, ExponentialsAndLogarithmsAreWithinAFewUlps) {
  for (const auto& [type, ulp, decades] :
       {std::tuple(torch::kFloat, 0x1p-23, 44), {torch::kDouble, 0x1p-52, 43}}) {
    const LossOptions none{.reduction = Reduction::none};
    const Tensor p = torch::logspace(-decades + 1, 0, 20001, 10, type).unsqueeze(1);
    const Tensor wide = p.to(torch::kDouble);
    EXPECT_TRUE(close(categorical_cross_entropy_loss(p, torch::ones_like(p), none),
                      -wide.log().squeeze(1), 4 * ulp, 0));
    EXPECT_TRUE(close(binary_cross_entropy_loss(p, 0 * p, none), -(-wide).log1p().clamp_min(-100),
                      4 * ulp, 1e-44));

    // Multiples of 1/256 have exact squares.
    const Tensor r = (torch::arange(type == torch::kFloat ? 2400 : 6800, type) / 256).unsqueeze(1);
    const Tensor s = r.to(torch::kDouble).square().squeeze(1);
    for (const double tau : {1.0, -1.0, 1024.0}) {
      EXPECT_TRUE(close(exp_loss(0 * r, r, tau, none), tau * (s / tau).exp(), 4 * ulp, 0));
      EXPECT_TRUE(close(exp_loss(0 * r, r, tau, {.reduction = Reduction::none, .shifted = true}),
                        tau * (s / tau).expm1(), 4 * ulp, 0));
    }
  }
}

TEST(Elementary, TheSmallestLogarithmsSurviveFlushingToZero) {
  const Tensor p = torch::linspace(1.2e-38, 3e-38, 50).unsqueeze(1);
  const Tensor wanted = -p.to(torch::kDouble).log().squeeze(1);
  const cpu::FlushDenormals flush;
  EXPECT_TRUE(
      close(categorical_cross_entropy_loss(p, torch::ones_like(p), {.reduction = Reduction::none}),
            wanted, 1e-6));
}

TEST_P(EveryLossOnCpu, IsBitIdenticalForAnyNumberOfThreads) {
  for (const std::int64_t outputs : {3, 700}) {
    const Tensor y = random({300000 / outputs, outputs}, torch::kFloat);
    const Tensor t = random(y.sizes(), torch::kFloat);
    const LossOptions options{.weight = by_row(torch::rand(y.size(0)))};
    const Outcome first = run(y, t, options);
    for (const int threads : {1, 3, 7}) {
      const ThreadCount count(threads);
      const Outcome other = run(y, t, options);
      EXPECT_TRUE(other.value.equal(first.value) && other.gradient.equal(first.gradient))
          << threads;
    }
  }
}

TEST_P(EveryLoss, SumsAHundredMillionTermsWithoutDrift) {
  if (backend == Backend::emulated) {
    GTEST_SKIP() << "too slow to emulate";
  }
  // Repeating a block keeps the test small, and makes rounding errors add up instead of cancel.
  const std::int64_t outputs = per_sample() ? info().fewest_outputs : 1;
  const Tensor y = random({10000, outputs}, torch::kFloat);
  const Tensor t = random({10000, outputs}, torch::kFloat);
  const auto repeated = [](const Tensor& x) { return x.t().contiguous().expand({10000, -1, -1}); };
  const Tensor mean =
      call(repeated(y), repeated(t), {.dim = per_sample() ? std::optional(1) : std::nullopt});
  EXPECT_TRUE(close(mean, expected(y, t).value, 1e-6));
}

TEST(Sums, OfEqualTermsAndOfOneLongRowDoNotDrift) {
  const Tensor r = torch::full({1, 3000000}, 0.1F);
  EXPECT_TRUE(close(losskit::l1_loss(0 * r, r), r[0][0], 3e-7));
  EXPECT_TRUE(close(log_exp_loss(0 * r, r, 1), r.to(torch::kDouble).square().sum(), 1e-6));
}

}  // namespace
}  // namespace losskit::test
