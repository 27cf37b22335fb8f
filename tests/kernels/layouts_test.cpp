// Sizes and layouts on both sides of each limit at which the kernels change their method.
#include "support/every_loss.h"

namespace losskit::test {
namespace {

Tensor by_column(const Tensor& x) { return x.t().contiguous().t(); }

TEST_P(EveryLoss, LargeTransposedOperandsGiveTheContiguousResult) {
  const std::vector<std::pair<std::int64_t, std::int64_t>> shapes{
      {255, 9}, {300, 7}, {300, 70}, {2048, 8}, {4200, 35}, {37, 257}, {33, 4097}, {70, 1025}};
  for (const auto& [rows, outputs] : shapes) {
    for (const torch::Dtype type : {torch::kFloat, torch::kDouble}) {
      const Tensor y = random({rows, outputs}, type);
      const Tensor t = random({rows, outputs}, type);
      const Tensor weight = torch::rand(term_shape(rows, outputs), type);
      const LossOptions options{.weight = weight, .reduction = reductions().front()};
      const Outcome plain = run(y, t, options);
      for (const Outcome& other : {run(by_column(y), t, options), run(y, by_column(t), options)}) {
        EXPECT_TRUE(close(other.value, plain.value, 1e-4, 1e-6)) << rows << "x" << outputs;
        EXPECT_TRUE(close(other.gradient, plain.gradient, 1e-4, 1e-6)) << rows << "x" << outputs;
      }
    }
  }
}

TEST_P(EveryLoss, FollowsThePaperAtEveryWidthAndRemainder) {
  for (const std::int64_t outputs : {2, 31, 32, 33, 48, 255, 256, 257, 2049}) {
    for (const std::int64_t rows : {1, 3, 5, 63, 65}) {
      const Tensor y = random({rows, outputs});
      const Tensor t = random({rows, outputs});
      for (const Tensor& weight : {Tensor(), by_row(torch::rand(rows, torch::kDouble))}) {
        const Outcome actual = run(y, t, {.weight = weight});
        const Outcome wanted = expected(y, t, {.weight = weight});
        EXPECT_TRUE(close(actual.value, wanted.value, 1e-10)) << rows << "x" << outputs;
        EXPECT_TRUE(close(actual.gradient, wanted.gradient, 1e-10, 1e-14))
            << rows << "x" << outputs;
      }
    }
  }
}

}  // namespace
}  // namespace losskit::test
