#include "support/data.h"

namespace losskit::test {
namespace {

TEST(Mlp, ComputesWhatTorchsLayersCompute) {
  torch::manual_seed(0);
  const Tensor x = torch::randn({7, 3});
  const std::map<Activation, Tensor (*)(const Tensor&)> activations{
      {Activation::tanh, torch::tanh},
      {Activation::sigmoid, torch::sigmoid},
      {Activation::relu, torch::relu},
      {Activation::gelu, [](const Tensor& z) { return torch::gelu(z); }}};
  for (const auto& [activation, function] : activations) {
    const Mlp model({.features = 3, .hidden = {5, 4}, .outputs = 2, .activation = activation});
    const std::vector<Tensor> p = model->parameters();
    const Tensor logits = torch::linear(
        function(torch::linear(function(torch::linear(x, p[0], p[1])), p[2], p[3])), p[4], p[5]);
    EXPECT_TRUE(close(model->forward(x), logits.softmax(1), 1e-6));
    EXPECT_TRUE(model->predict(x).equal(logits.argmax(1)));
  }
}

TEST(Mlp, GivesProbabilitiesForEveryClass) {
  torch::manual_seed(0);
  const Tensor x = 3 * torch::randn({50, 3}, torch::kDouble);
  for (const Output output : {Output::sigmoid, Output::tanh}) {
    for (const std::int64_t outputs : {1, 4}) {
      const Mlp model({.features = 3, .outputs = outputs, .output = output});
      const Tensor z = model->logits(x).to(torch::kDouble);
      Tensor own = output == Output::tanh ? (1 + z.tanh()) / 2 : z.sigmoid();
      own = outputs == 1 ? torch::cat({1 - own, own}, 1) : own;
      EXPECT_TRUE(close(model->forward(x), own / own.sum(1, true), 1e-5, 1e-7));
      EXPECT_TRUE(model->predict(x).equal(own.argmax(1)));
      EXPECT_EQ(std::ssize(model->options().class_names), own.size(1));
    }
  }
}

TEST(Mlp, IsSeededByItsOptionOrByTorch) {
  const auto draw = [](std::optional<std::uint64_t> seed) {
    return weights_of(*Mlp({.features = 3, .hidden = {2}, .outputs = 2, .seed = seed}));
  };
  EXPECT_TRUE(draw(1).equal(draw(1)));
  EXPECT_FALSE(draw(1).equal(draw(2)));
  torch::manual_seed(5);
  const Tensor first = draw({});
  EXPECT_FALSE(draw({}).equal(first));
  torch::manual_seed(5);
  EXPECT_TRUE(draw({}).equal(first));
}

TEST(Mlp, ClonesWithItsScaling) {
  const Mlp model = thyroid_model();
  fit(model, thyroid().features, thyroid().labels, {.epochs = 5});
  const Mlp copy(std::dynamic_pointer_cast<MlpImpl>(model->clone()));
  const Tensor before = model->forward(thyroid().features);
  fit(model, thyroid().features, thyroid().labels, {.epochs = 5});
  EXPECT_TRUE(copy->forward(thyroid().features).equal(before));
  EXPECT_FALSE(model->forward(thyroid().features).equal(before));
}

TEST(Mlp, NamesWhatIsWrong) {
  const auto building = [](const MlpOptions& options) { return [options] { (void)Mlp(options); }; };
  EXPECT_TRUE(fails_naming({"features", "is 0"}, building({.outputs = 2})));
  EXPECT_TRUE(
      fails_naming({"hidden", "is -1"}, building({.features = 2, .hidden = {-1}, .outputs = 2})));
  EXPECT_TRUE(fails_naming({"softmax", "sigmoid"}, building({.features = 2, .outputs = 1})));
  EXPECT_TRUE(fails_naming({"class_names", "needs 2"},
                           building({.features = 2, .outputs = 2, .class_names = {"a"}})));
  EXPECT_TRUE(fails_naming(
      {"limit"}, building({.features = 2, .hidden = {1 << 30, 1LL << 60}, .outputs = 2})));

  const Mlp model = thyroid_model();
  const Tensor x = torch::ones({3, 5});
  EXPECT_TRUE(fails_naming({"[N, 5]", "[3, 4]"}, [&] { (void)model->forward(x.slice(1, 1)); }));
  x[2][4] = kNan;
  EXPECT_TRUE(fails_naming({"NaN", "row 2, column 4"}, [&] { (void)model->predict(x); }));
}

TEST(Mlp, ScalingKeepsItsDigitsInEveryType) {
  const Tensor labels = torch::arange(100) % 2;
  const Tensor x = (1.7e9 + 128 * labels.to(torch::kDouble)).unsqueeze(1).to(torch::kFloat);
  Mlp model({.features = 1, .outputs = 2, .seed = 0});
  fit(model, x, labels);
  for (const torch::Dtype type : {torch::kFloat, torch::kHalf}) {
    model->to(torch::kCPU, type);
    EXPECT_EQ(model->weights[0].scalar_type(), type);
    EXPECT_TRUE(close(model->standardize(x).flatten(), 2 * labels - 1));
  }
}

}  // namespace
}  // namespace losskit::test
