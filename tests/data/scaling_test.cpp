#include "data/scaling.h"

#include "support/checks.h"

namespace losskit::test {
namespace {

TEST(WeightedScaling, IsThatOfRepeatedRows) {
  torch::manual_seed(0);
  for (std::int64_t rows = 1; rows < 60; ++rows) {
    // Rounded, so that values tie and the MAD may be 0.
    const Tensor values = (torch::randn({rows, 2}, torch::kDouble) * doubles({0.5, 50.})).round();
    const Tensor counts = torch::randint(1, 4, {rows});
    const Tensor repeated = values.repeat_interleave(counts, 0);
    const data::Dataset dataset{values, values, (counts / 7.0).to(torch::kFloat),
                                data::all_rows(rows)};
    const auto as_tensor = [](const std::vector<double>& x) {
      return torch::tensor(x, torch::kDouble);
    };

    const Scaling plain = data::scale_features(dataset);
    const Tensor deviation = repeated.std(0, false);
    EXPECT_TRUE(close(as_tensor(plain.mean), repeated.mean(0), 1e-6, 1e-5));
    EXPECT_TRUE(close(as_tensor(plain.scale),
                      torch::where(deviation > 0, deviation, repeated[0].abs().clamp_min(1)),
                      1e-6));

    const Scaling robust = data::scale_targets(dataset, /*robustly=*/true);
    EXPECT_TRUE(close(as_tensor(robust.mean), repeated.quantile(0.5, 0))) << rows;
    for (const int column : {0, 1}) {
      EXPECT_TRUE(
          close(doubles(robust.scale[column]), mad_scale(repeated.select(1, column)), 1e-6));
    }
  }
}

}  // namespace
}  // namespace losskit::test
