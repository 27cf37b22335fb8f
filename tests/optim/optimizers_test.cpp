#include "optim/full_batch.h"
#include "support/data.h"

namespace losskit::test {
namespace {

/// 100(b - a²)² + (1 - a)², which is lowest at (1, 1). Far away it is NaN.
class Rosenbrock final : public optim::Objective, public optim::LeastSquares {
 public:
  explicit Rosenbrock(double scale = 1) : scale_(scale) {}

  double evaluate(std::span<const double> p, std::span<double> gradient) override {
    const double valley = p[1] - p[0] * p[0];
    gradient[0] = scale_ * (-400 * valley * p[0] - 2 * (1 - p[0]));
    gradient[1] = scale_ * 200 * valley;
    return std::abs(p[0]) > 1.3 ? kNan : scale_ * (100 * valley * valley + (1 - p[0]) * (1 - p[0]));
  }

  void curvature(std::span<const double> p, std::span<double> matrix) override {
    matrix[0] = scale_ * (800 * p[0] * p[0] + 2);
    matrix[1] = matrix[2] = scale_ * -400 * p[0];
    matrix[3] = scale_ * 200;
  }

 private:
  double scale_;
};

TEST(Optimizers, FindTheMinimumWhateverTheLosssScale) {
  for (const auto& [kind, steps] : {std::pair(Optimizer::adaptive, 40000),
                                    {Optimizer::lbfgs, 60},
                                    {Optimizer::levenberg_marquardt, 40}}) {
    for (const double scale : {1e-12, 1.0, 1e12}) {
      Rosenbrock objective(scale);
      const auto optimizer = optim::make_full_batch_optimizer(kind, objective, {-1.2, 1});
      for (int step = 0; step < steps; ++step) {
        const double before = optimizer->current().value;
        optimizer->step();
        ASSERT_LE(optimizer->current().value, before);
      }
      EXPECT_NEAR(optimizer->current().parameters[0], 1, 1e-5)
          << static_cast<int>(kind) << " " << scale;
      EXPECT_NEAR(optimizer->current().parameters[1], 1, 1e-5);
    }
  }
}

TEST(Optimizers, AdaptiveDescentFollowsThePapersRule) {
  // The slope is 1 up to a wall at -0.15.
  struct Ramp final : optim::Objective {
    double evaluate(std::span<const double> p, std::span<double> gradient) override {
      gradient[0] = 1;
      return p[0] < -0.15 ? 1 : p[0];
    }
  } ramp;
  const auto optimizer = optim::make_full_batch_optimizer(Optimizer::adaptive, ramp, {0});
  for (const double wanted : {-0.05, -0.05 - 0.06, -0.11, -0.11 - 0.072 * 0.2}) {
    optimizer->step();
    EXPECT_NEAR(optimizer->current().parameters[0], wanted, 1e-12);
  }
}

TEST(Optimizers, LevenbergMarquardtFitsThroughOutliers) {
  const Curve curve;
  const Tensor spoilt =
      torch::where(torch::arange(201).unsqueeze(1) % 10 == 5, curve.y + 150, curve.y);
  const Mlp model = Curve::model();
  fit(model, curve.x, spoilt,
      {.loss = "geman_mcclure:c=0.5", .epochs = 50, .optimizer = Optimizer::levenberg_marquardt});
  EXPECT_LT(curve.rmse(model), 0.2);
}

}  // namespace
}  // namespace losskit::test
