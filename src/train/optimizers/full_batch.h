// The full-batch optimisers. They see only an Objective, so each serves both engines.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "losskit/optimizer.h"
#include "train/objective.h"

namespace losskit::train {

struct Point {
  std::vector<double> parameters;
  std::vector<double> gradient;
  double value = 0;
};

/// The loss never rises from one step to the next, and no step allocates memory.
class FullBatchOptimizer {
 public:
  FullBatchOptimizer(Objective& objective, std::vector<double> start);
  virtual ~FullBatchOptimizer() = default;

  /// One epoch. Returns whether the parameters moved.
  virtual bool step() = 0;

  /// Evaluates the current point again, for an objective that has changed.
  void refresh();

  [[nodiscard]] const Point& current() const { return current_; }
  /// False if the value or the gradient at the start is not finite, so that no step can succeed.
  [[nodiscard]] bool can_descend() const;

 protected:
  /// Evaluates current + length × direction. The value is infinite if the gradient is not finite.
  const Point& try_step(std::span<const double> direction, double length);
  /// Moves to the last point tried.
  void accept();

  /// Set once the current point is known to allow no step.
  bool stalled_ = false;

 private:
  Objective& objective_;
  Point current_;
  Point trial_;
};

/// Levenberg-Marquardt needs a LeastSquaresObjective.
std::unique_ptr<FullBatchOptimizer> make_full_batch_optimizer(Optimizer kind, Objective& objective,
                                                              std::vector<double> start);

double dot(std::span<const double> a, std::span<const double> b);

}  // namespace losskit::train
