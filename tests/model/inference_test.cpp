// Prediction with no gradient takes the kernels. Its reference is the same model in tensor ops.
#include "support/checks.h"

namespace losskit::test {
namespace {

Tensor without_gradient(const Mlp& model, const Tensor& x) {
  const torch::NoGradGuard no_grad;
  return model->forward(x);
}

TEST(Inference, AgreesWithTensorOpsAtAnyShapeAndType) {
  torch::manual_seed(0);
  const auto draw = [](std::int64_t most) {
    return torch::randint(1, most + 1, {}).item<std::int64_t>();
  };
  const std::array types{torch::kFloat, torch::kDouble, torch::kLong, torch::kHalf};
  for (int trial = 0; trial < 80; ++trial) {
    const auto output = static_cast<Output>(trial % 4);
    const Mlp model({.features = draw(40),
                     .hidden = std::vector<std::int64_t>(trial % 3, draw(30)),
                     .outputs = draw(20) + (output == Output::softmax ? 1 : 0),
                     .activation = static_cast<Activation>(draw(4) - 1),
                     .output = output});
    model->feature_mean.normal_();
    model->feature_scale.uniform_(1, 3);
    model->target_mean.normal_();
    const std::int64_t rows = draw(trial % 5 == 0 ? 3000 : 40) - 1;
    const Tensor x =
        (2 * torch::randn({model->options().features, rows})).to(types[draw(4) - 1]).t();
    const Tensor wanted = model->forward(x);
    ASSERT_TRUE(wanted.requires_grad());
    const Tensor actual = without_gradient(model, x);
    EXPECT_EQ(actual.scalar_type(), wanted.scalar_type());
    EXPECT_TRUE(close(actual, wanted, 1e-5, 1e-5)) << *model;
  }
}

TEST(Inference, ARowsLogitsDoNotDependOnTheOthers) {
  const torch::NoGradGuard no_grad;
  const Mlp model({.features = 30, .hidden = {64}, .outputs = 3, .seed = 0});
  const Tensor x = torch::randn({2000, 30});
  const Tensor all = model->logits(x);
  for (const std::int64_t row : {0, 17, 1999}) {
    EXPECT_TRUE(model->logits(x.slice(0, row, row + 1))[0].equal(all[row]));
  }
}

TEST(Inference, NamesTheBadRowOfALongTableAndFillsGapsIfItMay) {
  for (const bool fills : {false, true}) {
    const Mlp model({.features = 2,
                     .hidden = {3},
                     .outputs = 2,
                     .categories = {{}, std::vector<std::string>(500, "text")},
                     .fill_missing = fills});
    const auto with = [&](int column, double value) {
      const Tensor x = torch::zeros({5000, 2}, torch::kDouble);
      x[4321][column] = value;
      return [&model, x] { return without_gradient(model, x); };
    };
    EXPECT_TRUE(fails_naming({"infinity", "row 4321"}, with(0, kInf)));
    EXPECT_TRUE(fails_naming({"code", "row 4321"}, with(1, 500)));
    if (fills) {
      EXPECT_TRUE(with(0, kNan)().equal(with(0, 0)()));
    } else {
      EXPECT_TRUE(fails_naming({"NaN", "row 4321"}, with(0, kNan)));
    }
  }
}

TEST(Inference, TakesNetworksThatTheKernelsDoNot) {
  const Mlp wide({.features = 3, .hidden = {800, 800}, .outputs = 2});
  Mlp in_double({.features = 3, .hidden = {4}, .outputs = 2});
  in_double->to(torch::kDouble);
  const Tensor x = torch::randn({2100, 3});
  for (const Mlp& model : {wide, in_double}) {
    EXPECT_TRUE(close(without_gradient(model, x), model->forward(x), 1e-5, 1e-6));
    EXPECT_TRUE(fails_naming({"NaN"}, [&] { without_gradient(model, kNan * x); }));
  }
}

}  // namespace
}  // namespace losskit::test
