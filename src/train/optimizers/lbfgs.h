#pragma once

#include <cstddef>
#include <vector>

#include "train/optimizers/full_batch.h"

namespace losskit::train {

/// Limited-memory BFGS. Its line search bisects to the weak Wolfe conditions, which also works at
/// the kinks of L1 and ReLU.
class Lbfgs final : public FullBatchOptimizer {
 public:
  Lbfgs(Objective& objective, std::vector<double> start);
  bool step() override;

 private:
  struct Change {
    std::vector<double> parameters;
    std::vector<double> gradient;
    double curvature = 0;
    double coefficient = 0;
  };

  void choose_direction();
  void remember(const Point& next);

  std::vector<double> direction_;
  std::vector<Change> changes_;  // the newest first
  std::size_t remembered_ = 0;
};

}  // namespace losskit::train
