// A LibTorch training loop with a robust loss: fits y = 2x + 1 although a fifth of y is wrong.
#include <losskit/losskit.h>
#include <torch/torch.h>

#include <cmath>
#include <iostream>

int main() {  // NOLINT(bugprone-exception-escape)
  torch::manual_seed(0);
  const torch::Tensor x = torch::randn({500, 1});
  const torch::Tensor y = torch::where(torch::rand({500, 1}) < 0.2, 50, 2 * x + 1);

  torch::nn::Linear line(1, 1);
  losskit::nn::CauchyLoss criterion(1.0);
  torch::optim::Adam optimizer(line->parameters(), 0.05);
  for (int step = 0; step < 300; ++step) {
    optimizer.zero_grad();
    criterion(line(x), y).backward();
    optimizer.step();
  }

  const auto slope = line->weight.item<double>();
  const auto intercept = line->bias.item<double>();
  std::cout << "y = " << slope << " x + " << intercept << '\n';
  return std::abs(slope - 2) < 0.05 && std::abs(intercept - 1) < 0.05 ? 0 : 1;
}
