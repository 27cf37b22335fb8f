// What the optimisers see of a network and its training rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace at {
class Tensor;
}

namespace losskit::optim {

/// A mean loss over all training rows, as a function of a vector of parameters.
class Objective {
 public:
  virtual ~Objective() = default;

  /// Returns the value and fills in the gradient.
  virtual double evaluate(std::span<const double> parameters, std::span<double> gradient) = 0;
};

/// An objective that is a mean of ρ(r), and so can be treated as weighted least squares.
class LeastSquares {
 public:
  virtual ~LeastSquares() = default;

  /// Fills in the square matrix Jᵀ diag(ω) J over the number of terms, where J is the Jacobian of
  /// the outputs.
  virtual void curvature(std::span<const double> parameters, std::span<double> matrix) = 0;
};

/// The same loss on some of the training rows, for torch::optim.
class BatchObjective {
 public:
  virtual ~BatchObjective() = default;

  virtual std::vector<at::Tensor> parameters() = 0;
  /// Sets the gradients of `parameters()` from these places among the training rows, and returns
  /// the loss.
  virtual double backward(std::span<const std::int64_t> places) = 0;
};

}  // namespace losskit::optim
