// What the C++ blocks of the documentation take for granted.
#pragma once

#include <filesystem>

#include "support/checks.h"

class Docs : public testing::Test {
 protected:
  // Some blocks write files.
  void SetUp() override { std::filesystem::current_path(testing::TempDir()); }
  void TearDown() override { std::filesystem::current_path(started_in_); }

  torch::Tensor labels = torch::arange(60) % 3;
  torch::Tensor features = torch::randn({60, 5}) + labels.unsqueeze(1);
  torch::Tensor prediction = torch::randn({60, 3}).requires_grad_();
  torch::Tensor target = torch::randn({60, 3});

 private:
  std::filesystem::path started_in_ = std::filesystem::current_path();
};
