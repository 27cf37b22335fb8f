// Serves an exported classifier with stock LibTorch: nothing of losskit is included or linked.
//   serve model.pt 107 10.1 2.2 0.9 2.7
// A text feature is given as its text, and a missing value as nan.
#include <torch/script.h>

#include <algorithm>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: serve MODEL.pt FEATURE...\n";
    return 2;
  }
  try {
    torch::jit::Module model = torch::jit::load(argv[1]);
    std::vector<double> features;
    using Categories = std::vector<std::vector<std::string>>;
    auto categories = model.hasattr("feature_categories")
                          ? model.attr("feature_categories").to<Categories>()
                          : Categories();
    categories.resize(argc - 2);
    for (int i = 2; i < argc; ++i) {
      const std::vector<std::string>& texts = categories[i - 2];
      const auto found = std::find(texts.begin(), texts.end(), argv[i]);
      features.push_back(found != texts.end() ? static_cast<double>(found - texts.begin())
                                              : std::stod(argv[i]));
    }
    const at::Tensor row = at::tensor(features, at::kDouble).unsqueeze(0);

    const auto names = model.attr("class_names").to<std::vector<std::string>>();
    const auto index = model.run_method("predict", row).toTensor().item<std::int64_t>();
    const at::Tensor probabilities = model.forward({row}).toTensor();
    std::cout << names.at(index) << ' ' << probabilities[0][index].item<double>() << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
