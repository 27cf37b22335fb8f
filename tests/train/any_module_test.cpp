// `fit` on modules other than Mlp.
#include <thread>

#include "support/data.h"

namespace losskit::test {
namespace {

namespace layers = torch::nn;

Tensor standardized_thyroid() {
  const Tensor& x = thyroid().features;
  return ((x - x.mean(0)) / x.std(0)).to(torch::kFloat);
}

layers::Sequential noisy_network() {
  torch::manual_seed(0);
  // NOLINTNEXTLINE(modernize-return-braced-init-list): the constructor is explicit
  return layers::Sequential(layers::Linear(5, 16), layers::BatchNorm1d(16), layers::ReLU(),
                            layers::Dropout(0.2), layers::Linear(16, 3));
}

double evaluated_error(layers::Sequential& network) {
  network->eval();
  return error_rate(network->forward(standardized_thyroid()).argmax(1), thyroid().labels);
}

TEST(FitAnyModule, TrainsThroughDropoutAndBatchNorm) {
  for (const FitOptions& options :
       {FitOptions{.epochs = 100},
        FitOptions{.epochs = 30, .batch_size = 107, .learning_rate = 0.05}}) {
    layers::Sequential network = noisy_network();
    network->eval();
    fit(network, standardized_thyroid(), thyroid().labels, options);
    EXPECT_FALSE(network->is_training() || network[3]->is_training());
    EXPECT_LT(evaluated_error(network), 0.04);
  }
}

TEST(FitAnyModule, SeedsDropoutAndLeavesTorchsGeneratorAlone) {
  const auto weights_with = [](std::uint64_t seed, std::uint64_t global_seed) {
    const layers::Sequential network = noisy_network();
    torch::manual_seed(global_seed);
    fit(network, standardized_thyroid(), thyroid().labels, {.epochs = 5, .seed = seed});
    const Tensor next = torch::rand(3);
    torch::manual_seed(global_seed);
    EXPECT_TRUE(next.equal(torch::rand(3)));
    return weights_of(*network);
  };
  EXPECT_TRUE(weights_with(1, 10).equal(weights_with(1, 20)));
  EXPECT_FALSE(weights_with(1, 10).equal(weights_with(2, 10)));
}

TEST(FitAnyModule, AnotherThreadsRandomNumbersGoOnUndisturbed) {
  // It draws while the module's forward runs, between epochs, and after the fit.
  const auto draw = [] {
    Tensor numbers;
    std::thread([&] { numbers = torch::rand(4); }).join();
    return numbers;
  };
  for (const std::optional<std::int64_t> batch_size : {std::optional<std::int64_t>(), {100}}) {
    layers::Sequential network = noisy_network();
    std::vector<Tensor> drawn;
    const auto logits = [&](const Tensor& x) {
      drawn.push_back(draw());
      return network->forward(x);
    };
    const auto on_epoch = [&](const Epoch&) { return drawn.emplace_back(draw()).defined(); };
    torch::manual_seed(5);
    fit(*network, logits, standardized_thyroid(), thyroid().labels,
        {.epochs = 4, .batch_size = batch_size, .on_epoch = on_epoch});
    drawn.push_back(draw());
    torch::manual_seed(5);
    EXPECT_TRUE(torch::cat(drawn).equal(torch::rand(4 * std::ssize(drawn))));
  }
}

TEST(FitAnyModule, SeedsEveryKindOfRandomOp) {
  const std::vector<std::function<Tensor(const Tensor&)>> kinds{
      [](const Tensor& x) { return x + torch::randn_like(x); },
      [](const Tensor& x) { return x * torch::rand({x.size(0), 1}); },
      [](const Tensor& x) { return std::get<0>(torch::native_dropout(x, 0.3, true)); },
      [](const Tensor& x) { return torch::rrelu(x, 0.1, 0.9, true); },
      [](const Tensor& x) { return x.index_select(1, torch::randperm(5)); }};
  for (const auto& noise : kinds) {
    const auto weights_with = [&](std::uint64_t seed, std::uint64_t global_seed) {
      torch::manual_seed(0);
      layers::Linear line(5, 3);
      torch::manual_seed(global_seed);
      fit(*line, [&](const Tensor& x) { return line(noise(x)); }, standardized_thyroid(),
          thyroid().labels, {.epochs = 3, .seed = seed});
      const Tensor next = torch::rand(3);
      torch::manual_seed(global_seed);
      EXPECT_TRUE(next.equal(torch::rand(3)));
      return weights_of(*line);
    };
    EXPECT_TRUE(weights_with(1, 10).equal(weights_with(1, 20)));
    EXPECT_FALSE(weights_with(1, 10).equal(weights_with(2, 10)));
  }
}

TEST(FitAnyModule, TakesAnyTorchOptimizer) {
  const Tensor x = standardized_thyroid();
  const layers::Linear ours(5, 3);
  const auto by_hand = std::dynamic_pointer_cast<layers::LinearImpl>(ours->clone());
  const auto make_sgd = [](const std::vector<Tensor>& parameters) {
    return std::make_unique<torch::optim::SGD>(parameters,
                                               torch::optim::SGDOptions(0.1).momentum(0.9));
  };
  fit(ours, x, thyroid().labels, {.epochs = 10, .batch_size = 1000, .make_optimizer = make_sgd});

  const auto sgd = make_sgd(by_hand->parameters());
  for (int epoch = 0; epoch < 10; ++epoch) {
    sgd->zero_grad();
    torch::cross_entropy_loss(by_hand->forward(x), thyroid().labels).backward();
    sgd->step();
  }
  EXPECT_TRUE(close(weights_of(*ours), weights_of(*by_hand), 1e-4, 1e-5));
}

TEST(FitAnyModule, RegressesOnFloatingPointTargets) {
  torch::manual_seed(0);
  const Tensor x = torch::randn({50, 2}, torch::kDouble);
  const auto line = std::make_shared<layers::LinearImpl>(2, 1);
  fit(line, x, x.matmul(doubles({2., -3.})) + 5, {.epochs = 100});
  EXPECT_TRUE(close(weights_of(*line), doubles({2., -3., 5.}), 1e-4));
  EXPECT_TRUE(fails_naming({"[50, 2]", "1 output"}, [&] { fit(line, x, x); }));
}

TEST(FitAnyModule, KeepsAFrozenLayerFrozenAndCallsBackInEvalMode) {
  layers::Sequential network = noisy_network();
  network[1]->eval();
  const auto on_epoch = [&](const Epoch&) { return !network[3]->is_training(); };
  const FitResult result =
      fit(network, standardized_thyroid(), thyroid().labels, {.epochs = 3, .on_epoch = on_epoch});
  EXPECT_EQ(result.stop_reason, StopReason::epochs);
  EXPECT_TRUE(all_zero(network[1]->named_buffers()["running_mean"]));
  EXPECT_TRUE(network[3]->is_training() && !network[1]->is_training());
}

TEST(FitAnyModule, TakesIndicesForASparseEmbedding) {
  layers::Sequential network(layers::Embedding(layers::EmbeddingOptions(6, 2).sparse(true)),
                             layers::Flatten());
  const Tensor words = torch::arange(6).unsqueeze(1);
  fit(network, words, words % 2, {.epochs = 50});
  EXPECT_EQ(error_rate(network->forward(words).argmax(1), words.flatten() % 2), 0);
}

}  // namespace
}  // namespace losskit::test
