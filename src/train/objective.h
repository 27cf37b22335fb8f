#pragma once

#include <span>

namespace losskit::train {

/// A mean loss over all training rows, as a function of a model's parameter vector.
class Objective {
 public:
  virtual ~Objective() = default;

  /// Returns the value and fills in the gradient.
  virtual double evaluate(std::span<const double> parameters, std::span<double> gradient) = 0;
};

/// An objective that is a mean of ρ(r), and so can be treated as weighted least squares.
class LeastSquaresObjective : public Objective {
 public:
  /// Fills in the square matrix Jᵀ diag(ω) J over the number of terms, where J is the Jacobian of
  /// the outputs.
  virtual void curvature(std::span<const double> parameters, std::span<double> matrix) = 0;
};

}  // namespace losskit::train
