#pragma once

#include <torch/nn/module.h>

#include <utility>
#include <vector>

namespace losskit::train {

/// Which of a module and its descendants are in training mode.
class Modes {
 public:
  explicit Modes(torch::nn::Module& module) : modes_{{&module, module.is_training()}} {
    for (const auto& child : module.modules(/*include_self=*/false)) {
      modes_.emplace_back(child.get(), child->is_training());
    }
  }

  void restore() const {
    for (const auto& [module, training] : modes_) {  // parents come before their children
      module->train(training);
    }
  }

  /// A child in eval mode under a parent in training mode was frozen on purpose, and stays so.
  void train() const {
    const auto [root, was_training] = modes_.front();
    was_training ? restore() : root->train();
  }

 private:
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;
};

}  // namespace losskit::train
