// Text features and missing values.
#include "support/checks.h"

namespace losskit::test {
namespace {

const Categories kColours{{}, {"red", "green", "blue"}};

struct Table {
  Table() {
    torch::manual_seed(0);
    const Tensor size = torch::randn(90, torch::kDouble);
    const Tensor colour = torch::arange(90) % 3;
    labels = ((colour == 1) | (size > 1)).to(torch::kLong);
    raw = torch::stack({size, colour.to(torch::kDouble)}, 1);
    by_hand = torch::cat({size.unsqueeze(1), torch::one_hot(colour)}, 1);
  }

  Tensor raw, by_hand, labels;
};

TEST(TextFeatures, TrainAndStudyAsTheirOneHotColumnsWould) {
  const Table table;
  for (const Engine engine : {Engine::fused, Engine::autograd}) {
    const FitOptions options{
        .epochs = 20, .tune = false, .validation_fraction = 0.2, .engine = engine};
    const Mlp coded = fit_mlp(table.raw, table.labels, {.categories = kColours}, options).model;
    const Mlp plain = fit_mlp(table.by_hand, table.labels, {}, options).model;
    EXPECT_TRUE(coded->forward(table.raw).equal(plain->forward(table.by_hand)));
    for (const double bad : {3.0, -1.0, 0.5}) {
      EXPECT_TRUE(fails_naming({"code", "row 0, column 1"},
                               [&] { (void)coded->forward(doubles({{0., bad}})); }));
    }
  }
  StudyOptions options{.losses = {"ce"}, .hidden = {{2}}, .repeats = 3, .epochs = 20};
  const StudyResult plain = study(table.by_hand, table.labels, options);
  options.categories = kColours;
  EXPECT_EQ(study(table.raw, table.labels, options).rows[0].test_error_curve,
            plain.rows[0].test_error_curve);
}

TEST(MissingValues, BecomeTheTrainingMeanOnlyIfAskedFor) {
  Table table;
  table.raw[0][0] = kNan;
  table.raw[1][1] = kNan;
  EXPECT_TRUE(fails_naming({"NaN", "row 0"},
                           [&] { fit_mlp(table.raw, table.labels, {.categories = kColours}); }));
  for (const Engine engine : {Engine::fused, Engine::autograd}) {
    const Mlp model = fit_mlp(table.raw, table.labels,
                              {.categories = kColours, .fill_missing = true}, {.engine = engine})
                          .model;
    const double mean = number(table.raw.select(1, 0).nanmean());
    EXPECT_TRUE(close(model->forward(doubles({{kNan, 2.}})), model->forward(doubles({{mean, 2.}})),
                      1e-6, 1e-9));
    EXPECT_GT(number((model->predict(table.raw) == table.labels).to(torch::kDouble).mean()), 0.95);
    EXPECT_TRUE(fails_naming({"infinity", "row 1"},
                             [&] { (void)model->forward(doubles({{kNan, 0.}, {kInf, 0.}})); }));
  }
  const StudyOptions options{.losses = {"ce"},
                             .hidden = {{2}},
                             .repeats = 3,
                             .categories = kColours,
                             .fill_missing = true};
  EXPECT_LT(study(table.raw, table.labels, options).rows[0].error, 0.15);
}

}  // namespace
}  // namespace losskit::test
