// Values and first derivatives against the papers, in every type, layout and reduction.
#include <ATen/autocast_mode.h>

#include "support/every_loss.h"

namespace losskit::test {
namespace {

using torch::indexing::None;
using torch::indexing::Slice;

TEST_P(EveryLoss, MatchesThePaperAtEveryWidth) {
  for (const std::int64_t outputs :
       {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 24, 31, 32, 33, 2500}) {
    for (const std::int64_t rows : {1, 37, outputs < 100 ? 1237 : 9}) {
      if (outputs < info().fewest_outputs) {
        continue;
      }
      for (const auto& [type, tolerance] :
           {std::pair(torch::kDouble, 1e-12), {torch::kFloat, 1e-5}}) {
        SCOPED_TRACE(c10::str(rows, " x ", outputs, " ", type));
        const Tensor y = random({rows, outputs}, type);
        const Tensor t = random({rows, outputs}, type);
        for (const Reduction reduction : reductions()) {
          const Outcome actual = run(y, t, {.reduction = reduction});
          const Outcome wanted = expected(y, t, {.reduction = reduction});
          const double floor = tolerance * 0.1 * number(wanted.gradient.abs().max());
          ASSERT_EQ(actual.value.scalar_type(), type);
          ASSERT_TRUE(close(actual.value, wanted.value, tolerance, tolerance * 0.1));
          ASSERT_TRUE(close(actual.gradient, wanted.gradient, 5 * tolerance, floor));
          ASSERT_TRUE(call(y, t, {.reduction = reduction}).equal(actual.value));
        }
      }
    }
  }
}

TEST_P(EveryLoss, TakesEveryFormOfWeight) {
  for (const std::int64_t outputs : {3, 40}) {
    const Tensor y = random({700, outputs});
    const Tensor t = random({700, outputs});
    const auto shape = term_shape(700, outputs);
    std::vector<Tensor> weights{
        torch::tensor(0.3),       torch::rand(shape),
        torch::rand(shape) > 0.4, torch::randint(4, shape, torch::kInt),
        by_row(torch::rand(700)), by_row(torch::rand(1400).slice(0, 0, 1400, 2)),
        by_row(torch::rand(1))};
    if (!per_sample()) {
      weights.push_back(torch::rand({1, outputs}, torch::kHalf));
    }
    for (const Tensor& weight : weights) {
      for (const Reduction reduction : reductions()) {
        SCOPED_TRACE(c10::str(weight.sizes(), " ", weight.scalar_type(), " ", int(reduction)));
        const LossOptions options{.weight = weight, .reduction = reduction};
        EXPECT_TRUE(close(run(y, t, options).value, expected(y, t, options).value));
        EXPECT_TRUE(close(run(y, t, options).gradient, expected(y, t, options).gradient));
      }
    }
  }
}

TEST_P(EveryLoss, HalfTypesAreComputedInFloat32AndRoundedOnce) {
  for (const torch::Dtype type : {torch::kHalf, torch::kBFloat16}) {
    for (const std::int64_t outputs : {3, 45, 301}) {
      const Tensor y = random({301, outputs}, type);
      const Tensor t = random({301, outputs}, type);
      const LossOptions options{.reduction = reductions().front()};
      const Outcome half = run(y, t, options);
      const Outcome full = run(y.to(torch::kFloat), t.to(torch::kFloat), options);
      EXPECT_TRUE(half.value.equal(full.value.to(type)));
      // A pooled float32 gradient is scaled in two steps, which may move it across a tie.
      const double unit = type == torch::kHalf ? 0x1p-10 : 0x1p-7;
      EXPECT_TRUE(close(half.gradient, full.gradient.to(type), pooled() ? unit : 0,
                        pooled() ? 0x1p-24 : 0));
      const Outcome mean = run(y, t);
      EXPECT_TRUE(close(mean.value, expected(y, t).value, 0.005));
      EXPECT_TRUE(close(mean.gradient, expected(y, t).gradient, unit, 1e-6));
    }
  }
}

TEST_P(EveryLoss, TypesArePromotedAndTheGradientKeepsTheInputs) {
  const Tensor y = random({9, 3}, torch::kFloat);
  const Tensor labels = torch::one_hot(torch::arange(9) % 3);
  for (const Tensor& t :
       {random({9, 3}), labels, labels.to(torch::kBool), labels.to(torch::kBFloat16)}) {
    const Outcome actual = run(y, t);
    EXPECT_EQ(actual.value.scalar_type(), torch::result_type(y, t));
    EXPECT_EQ(actual.gradient.scalar_type(), torch::kFloat);
    EXPECT_TRUE(close(actual.value, expected(y, t).value, 1e-5));
    EXPECT_TRUE(close(actual.gradient, expected(y, t).gradient, 1e-5, 1e-7));
  }
}

TEST_P(EveryLoss, AutocastGivesFloat32) {
  const Tensor y = random({9, 3}, torch::kBFloat16);
  const Tensor t = random({9, 3}, torch::kBFloat16);
  const torch::DeviceType device = place(y).device().type();
  at::autocast::set_autocast_enabled(device, true);
  const Outcome actual = run(y, t);
  at::autocast::set_autocast_enabled(device, false);
  EXPECT_EQ(actual.value.scalar_type(), torch::kFloat);
  EXPECT_EQ(actual.gradient.scalar_type(), torch::kBFloat16);
  EXPECT_TRUE(close(actual.value, expected(y, t).value, 1e-5));
}

/// The same values in another layout, or for an expanded one, values that allow it.
Tensor in_random_layout(const Tensor& x) {
  const auto draw = [](std::int64_t end) { return torch::randint(end, {}).item<std::int64_t>(); };
  const std::int64_t axis = draw(x.dim());
  switch (draw(6)) {
    case 0:
      return x;
    case 1:
      return x.transpose(0, axis).contiguous().transpose(0, axis);
    case 2:
      return x.movedim(1, -1).contiguous().movedim(-1, 1);  // channels last
    case 3:
      return x.repeat_interleave(2, axis).slice(axis, 0, None, 2);
    case 4:
      return torch::cat({x, x}, axis).narrow(axis, x.size(axis), x.size(axis));
    default:
      return x.narrow(axis, 0, 1).expand_as(x);
  }
}

TEST_P(EveryLoss, AnyLayoutGivesWhatRowsGive) {
  const std::vector<std::vector<std::int64_t>> shapes{{300, 3},       {21, 301},   {3, 5, 7, 9},
                                                      {2, 19, 17, 6}, {3, 4, 333}, {5, 2, 1, 3, 2},
                                                      {2, 1100, 18}};
  for (int trial = 0; trial < 140; ++trial) {
    const auto& shape = shapes[trial % shapes.size()];
    const torch::Dtype type = trial % 5 == 0 ? torch::kFloat : torch::kDouble;
    const Tensor y = in_random_layout(random(shape, type));
    const Tensor t = in_random_layout(random(shape, trial % 3 == 0 ? torch::kFloat : type));
    const auto as_rows = [](const Tensor& x) { return x.movedim(1, -1).flatten(0, -2); };
    Tensor weight = in_random_layout(torch::rand(shape));
    weight = per_sample() ? weight.select(1, 0) : weight;
    const Reduction reduction = reductions().front();
    SCOPED_TRACE(c10::str(y.sizes(), y.strides(), t.strides(), weight.strides()));

    const Outcome actual = run(y, t,
                               {.weight = weight,
                                .reduction = reduction,
                                .dim = per_sample() ? std::optional(1) : std::nullopt});
    const Outcome wanted = expected(
        as_rows(y), as_rows(t),
        {.weight = per_sample() ? weight.flatten() : as_rows(weight), .reduction = reduction});
    const double tolerance = type == torch::kFloat ? 1e-4 : 1e-10;
    const Tensor value = per_sample() ? actual.value.flatten() : as_rows(actual.value);
    ASSERT_TRUE(close(value, wanted.value.reshape_as(value), tolerance, tolerance));
    ASSERT_TRUE(close(as_rows(actual.gradient), wanted.gradient, tolerance, tolerance));
  }
}

TEST_P(EveryLoss, TakesAnyAxisOrAScalar) {
  const Tensor y = random({6, 3});
  const Tensor t = random({6, 3});
  if (per_sample()) {
    EXPECT_TRUE(close(call(y.t(), t.t(), {.dim = 0}), expected(y, t).value));
    EXPECT_TRUE(close(call(y, t, {.dim = -1}), expected(y, t).value));
    EXPECT_TRUE(
        close(call(y[0], t[0], {.dim = 0}), expected(y.slice(0, 0, 1), t.slice(0, 0, 1)).value));
  } else {
    const auto corner = [](const Tensor& x) { return x.index({Slice(0, 1), Slice(0, 1)}); };
    EXPECT_TRUE(close(call(y[0][0], t[0][0], {.reduction = Reduction::batchmean}),
                      expected(corner(y), corner(t)).value));
  }
}

TEST(Losses, AgreeWithTorchsOwn) {
  torch::manual_seed(0);
  const Tensor y = torch::rand({50, 3}, torch::kDouble);
  const Tensor t = torch::rand({50, 3}, torch::kDouble);
  EXPECT_TRUE(close(losskit::mse_loss(y, t), torch::mse_loss(y, t)));
  EXPECT_TRUE(close(losskit::l1_loss(y, t), torch::l1_loss(y, t)));
  EXPECT_TRUE(
      close(losskit::huber_loss(y, t, 0.3), torch::huber_loss(y, t, at::Reduction::Mean, 0.3)));
  EXPECT_TRUE(close(binary_cross_entropy_loss(y, t), torch::binary_cross_entropy(y, t)));
}

TEST(Losses, ObeyThePapersIdentities) {
  torch::manual_seed(0);
  const Tensor y = torch::randn({50, 3});
  const Tensor t = torch::randn({50, 3});
  const Tensor mean_s = losskit::mse_loss(y, t, {.reduction = Reduction::batchmean});
  EXPECT_TRUE(close(exp_loss(y, t, -2 * 1.5 * 1.5), 2 * zedm_loss(y, t, 1.5), 1e-6));
  EXPECT_TRUE(close(lmls_loss(y, t), cauchy_loss(y, t, std::sqrt(2)), 1e-6));
  for (const double tau : {1e8, -1e8, 1e15}) {
    EXPECT_TRUE(close(exp_loss(y, t, tau, {.shifted = true}), mean_s, 1e-6));
    EXPECT_TRUE(close(log_exp_loss(y, t, tau), mean_s, 1e-6));
  }
}

TEST(Losses, ShiftingSubtractsThePerfectFit) {
  torch::manual_seed(0);
  const Tensor y = torch::randn({50, 3}, torch::kDouble);
  const Tensor t = torch::randn({50, 3}, torch::kDouble);
  for (const char* spec : {"exp:tau=4", "exp:tau=-4", "zedm", "moller:alpha=0.2,beta=1"}) {
    EXPECT_TRUE(close(loss(y, t, spec, {.shifted = true}), loss(y, t, spec) - loss(t, t, spec)))
        << spec;
    EXPECT_EQ(number(loss(t, t, spec, {.shifted = true})), 0) << spec;
  }
}

TEST(Smf, IsThePapersForTwoOutputsAndMonotonicForMore) {
  EXPECT_DOUBLE_EQ(number(smf_loss(doubles({{0.25, 0.75}}), doubles({{1., -1.}}))), 2.5 * 2.5 / 2);
  const Tensor t = doubles({{1., -1., -1.}});
  EXPECT_LT(number(smf_loss(doubles({{1., 0.9, 0.9}}), t)),
            number(smf_loss(doubles({{0., 0.1, -1.}}), t)));
}

TEST(Smf, TakesTheFirstOnATie) {
  for (const std::int64_t outputs : {4, 70}) {
    const Tensor y = leaf(torch::zeros({1, outputs}));
    Tensor t = torch::zeros({1, outputs});
    t.index_put_({0, Slice(2, None)}, 1);
    smf_loss(y, t).backward();
    EXPECT_TRUE(close(y.grad(), torch::eye(outputs).slice(0, 0, 1) - torch::eye(outputs)[2]));
  }
}

}  // namespace
}  // namespace losskit::test
