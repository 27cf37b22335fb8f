#include <losskit/losskit.h>
#include <torch/torch.h>

int main() {  // NOLINT(bugprone-exception-escape)
  const torch::Tensor x = torch::linspace(-1, 1, 200).unsqueeze(1);
  const torch::Tensor y = torch::where(torch::arange(200).unsqueeze(1) % 5 == 0, 50, 2 * x);
  const auto [model, result] = losskit::fit_mlp(x, y, {.hidden = {{4}}}, {.loss = "mine.soft_cap"});
  const auto value = losskit::loss(model->forward(x), 2 * x, "mine.soft_cap:c=1").item<double>();
  return value < 1e-3 ? 0 : 1;
}
