// The full-batch optimisers. They see only an Objective, so each serves every engine on the host.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "losskit/optimizer.h"
#include "optim/objective.h"

namespace losskit::optim {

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

/// A step of Levenberg-Marquardt costs the cube of the number of parameters.
inline constexpr std::int64_t kMostLeastSquaresParameters = 2000;

/// For Levenberg-Marquardt, the objective must also be a LeastSquares.
std::unique_ptr<FullBatchOptimizer> make_full_batch_optimizer(Optimizer kind, Objective& objective,
                                                              std::vector<double> start);
std::unique_ptr<FullBatchOptimizer> make_lbfgs(Objective& objective, std::vector<double> start);
std::unique_ptr<FullBatchOptimizer> make_levenberg_marquardt(Objective& objective,
                                                             std::vector<double> start);

/// Over the length of `a`.
double dot(std::span<const double> a, std::span<const double> b);
/// to = a + factor b.
void add_multiple(std::span<const double> a, double factor, std::span<const double> b,
                  std::span<double> to);

}  // namespace losskit::optim
