#include <thread>

#include "model/state.h"
#include "select/records.h"
#include "support/backend.h"
#include "support/data.h"

namespace losskit::test {
namespace {

class Study : public ByBackend {};
INSTANTIATE_TEST_SUITE_P(On, Study, testing::Values(Backend::cpu, Backend::cuda), name_by_backend);

StudyResult study_there(const Tensor& x, const Tensor& y, const StudyOptions& options) {
  return study(OnBackend::place(x), OnBackend::place(y), options);
}

StudyResult study_thyroid(const StudyOptions& options) {
  return study_there(thyroid().features, thyroid().labels, options);
}

void expect_identical(const StudyRow& a, const StudyRow& b) {
  EXPECT_EQ(a.errors, b.errors);
  EXPECT_EQ(a.test_error_curve, b.test_error_curve);
  EXPECT_EQ(a.training_loss_curve, b.training_loss_curve);
}

TEST_P(Study, ReproducesThePapersHeadline) {
  const StudyResult result = study_thyroid(
      {.losses = {"mse", "ce", "exp:tau=0.1"}, .hidden = {{4}}, .protocol = Protocol::swap});
  // Silva et al., table 2.
  EXPECT_NEAR(result.rows[0].error, 0.0423, 0.005);
  EXPECT_NEAR(result.rows[1].error, 0.0407, 0.005);
  EXPECT_NEAR(result.rows[2].error, 0.0321, 0.005);
  EXPECT_LT(result.rows[2].error, 0.85 * result.rows[0].error);
  EXPECT_EQ(result.best, 2);
}

TEST_P(Study, RowsAreInOrderAndAgreeWithTheirCurves) {
  for (const Protocol protocol : {Protocol::holdout, Protocol::swap}) {
    const StudyResult result = study_thyroid({.losses = {"l2", "smf"},
                                              .hidden = {{2}, {4, 3}, {}},
                                              .protocol = protocol,
                                              .repeats = 9,
                                              .epochs = 40});
    ASSERT_EQ(result.rows.size(), 6);
    EXPECT_EQ(result.rows[4].loss, "smf");
    EXPECT_EQ(result.rows[4].hidden, (std::vector<std::int64_t>{4, 3}));
    const StudyRow& best = result.rows[result.best];
    for (const StudyRow& row : result.rows) {
      const auto& decisive =
          protocol == Protocol::swap ? row.test_error_curve : row.validation_error_curve;
      ASSERT_EQ(decisive.size(), 40);
      EXPECT_EQ(row.epoch, std::ranges::min_element(decisive) - decisive.begin() + 1);
      const Tensor errors = torch::tensor(row.errors, torch::kDouble);
      EXPECT_NEAR(row.error, number(errors.mean()), 1e-12);
      EXPECT_NEAR(row.std, number(errors.std()), 1e-12);
      EXPECT_GE(row.error, best.error);
      EXPECT_EQ(row.failed, 0);
      if (protocol == Protocol::holdout && row.error != best.error) {
        const Tensor differences = errors - torch::tensor(best.errors, torch::kDouble);
        const double t = number(differences.mean() / (differences.var() * (1.0 / 9 + 0.5)).sqrt());
        EXPECT_NEAR(row.p_value, select::two_sided_p_value(t, 8), 1e-9);
      }
    }
    EXPECT_EQ(best.p_value, 1);
  }
}

TEST_P(Study, LossesShareSplitsAndInitialWeights) {
  // The descent does not depend on the loss's scale, so these two must take the same steps.
  const StudyResult result =
      study_thyroid({.losses = {"mse", "ce", "l2"}, .hidden = {{3}}, .repeats = 5, .epochs = 50});
  EXPECT_EQ(result.rows[0].test_error_curve, result.rows[2].test_error_curve);
  expect_identical(
      result.rows[1],
      study_thyroid({.losses = {"ce"}, .hidden = {{3}}, .repeats = 5, .epochs = 50}).rows[0]);
  EXPECT_NE(
      result.rows[1].errors,
      study_thyroid({.losses = {"ce"}, .hidden = {{3}}, .repeats = 5, .epochs = 50, .seed = 1})
          .rows[0]
          .errors);
}

TEST_P(Study, IsBitIdenticalForAnyNumberOfThreads) {
  const Tensor x = torch::randn({6000, 20});
  const Tensor y = (x.select(1, 0) * x.select(1, 1) > 0).to(torch::kInt) * 2 - 1;
  const StudyOptions options{
      .losses = {"exp:tau=0.1", "ce", "smf"}, .hidden = {{20}}, .repeats = 2, .epochs = 20};
  const StudyResult first = study_there(x, y, options);
  for (const int threads : {1, 3, 7}) {  // with 7, one thread can only help the others
    const ThreadCount count(threads);
    const StudyResult other = study_there(x, y, options);
    for (std::size_t i = 0; i < first.rows.size(); ++i) {
      expect_identical(other.rows[i], first.rows[i]);
    }
  }
}

TEST_P(Study, RegressionErrorsAreInTheTargetsUnits) {
  const Tensor x = torch::randn({2000, 2});
  const Tensor y = 1000 + 100 * x + torch::randn({2000, 2}) * torch::tensor({3.F, 4.F});
  for (const Optimizer optimizer :
       {Optimizer::adaptive, Optimizer::lbfgs, Optimizer::levenberg_marquardt}) {
    const StudyResult result = study_there(
        x, y,
        {.losses = {"huber"}, .hidden = {{}}, .repeats = 5, .epochs = 60, .optimizer = optimizer});
    EXPECT_NEAR(result.rows[0].error, std::sqrt((9 + 16) / 2.0), 0.1);
  }
}

TEST_P(Study, GroupsStopCopiesFromLeaking) {
  const Tensor groups = torch::arange(800) % 80;
  const Tensor x = torch::randn({80, 20}).index_select(0, groups);
  StudyOptions options{.losses = {"ce"}, .hidden = {{16}}, .repeats = 20, .epochs = 100};
  EXPECT_LT(study_there(x, groups % 2, options).rows[0].error, 0.05);
  options.groups = groups;
  EXPECT_GT(study_there(x, groups % 2, options).rows[0].error, 0.3);
}

TEST_P(Study, FailedNetworksAreCountedAndKept) {
  const Tensor labels = torch::arange(60) % 2;
  // d is about 2 at the start, and 2¹⁰²⁴ overflows.
  const StudyResult result = study_there(
      labels.unsqueeze(1), labels,
      {.losses = {"smf:gamma=1024", "smf"}, .hidden = {{2}}, .repeats = 7, .epochs = 30});
  EXPECT_EQ(result.rows[0].failed, 7);
  EXPECT_EQ(result.rows[0].errors.size(), 7);
  EXPECT_GT(result.rows[0].error, 0.2);
  EXPECT_EQ(result.rows[1].failed, 0);
  EXPECT_EQ(result.best, 1);
}

TEST_P(Study, ReportsProgressOnTheCallingThread) {
  std::vector<std::int64_t> done;
  const auto on_progress = [&, caller = std::this_thread::get_id()](const StudyProgress& progress) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_EQ(progress.networks, 40);
    done.push_back(progress.networks_done);
    return true;
  };
  EXPECT_FALSE(
      study_thyroid(
          {.losses = {"mse", "ce"}, .hidden = {{3}}, .repeats = 20, .on_progress = on_progress})
          .cancelled);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.front(), 0);
  EXPECT_EQ(done.back(), 40);
}

TEST_P(Study, CancellingKeepsTheCompleteRepeats) {
  StudyOptions options{.losses = {"mse", "ce"}, .hidden = {{20}}, .repeats = 20000, .epochs = 200};
  options.on_progress = [](const StudyProgress& progress) { return progress.networks_done < 50; };
  const StudyResult partial = study_thyroid(options);
  ASSERT_TRUE(partial.cancelled);
  ASSERT_GT(partial.repeats, 0);
  options.repeats = partial.repeats;
  options.on_progress = nullptr;
  expect_identical(partial.rows[1], study_thyroid(options).rows[1]);

  options.on_progress = [](const StudyProgress&) { return false; };
  EXPECT_TRUE(study_thyroid(options).rows.empty());
  options.repeats = 20000;
  options.on_progress = [](const StudyProgress& progress) {
    TORCH_CHECK(progress.networks_done == 0, "from the callback");
    return true;
  };
  EXPECT_TRUE(fails_naming({"from the callback"}, [&] { study_thyroid(options); }));
}

TEST_P(Study, NamesWhatIsWrong) {
  const auto studying = [](const StudyOptions& options) {
    return [options] { study_thyroid(options); };
  };
  EXPECT_TRUE(fails_naming({"GB", "limit"},
                           studying({.losses = {"mse"}, .hidden = {{2}}, .repeats = 1LL << 62})));
  EXPECT_TRUE(fails_naming({"GB", "limit"},
                           studying({.losses = {"mse"}, .hidden = {{2}}, .epochs = 1LL << 40})));
  EXPECT_TRUE(fails_naming({"losses is empty"}, studying({.hidden = {{2}}})));
  EXPECT_TRUE(fails_naming({"hidden", "is 0"}, studying({.losses = {"mse"}, .hidden = {{2, 0}}})));
  EXPECT_TRUE(
      fails_naming({"tau is required"}, studying({.losses = {"mse", "exp"}, .hidden = {{2}}})));
  EXPECT_TRUE(fails_naming(
      {"only 2 group"},
      studying({.losses = {"mse"}, .hidden = {{2}}, .groups = torch::arange(215) % 2})));
  EXPECT_TRUE(
      fails_naming({"groups", "215"},
                   studying({.losses = {"mse"}, .hidden = {{2}}, .groups = torch::arange(3)})));
  const StudyOptions options{.losses = {"mse"}, .hidden = {{2}}};
  EXPECT_TRUE(fails_naming({"215 classes", "regression"},
                           [&] { study_there(thyroid().features, torch::arange(215), options); }));
  EXPECT_TRUE(fails_naming(
      {"single class"}, [&] { study_there(thyroid().features, 0 * thyroid().labels, options); }));
  EXPECT_TRUE(fails_naming({"NaN", "row 0"}, [&] {
    study_there(kNan * thyroid().features, thyroid().labels, options);
  }));
}

TEST_P(Study, NarrowsTauAndFollowsTheScaleAsFitDoes) {
  // Each half of the rows is the same curve, and the halves are groups. So both of a swap's
  // networks have the rows that fit gets.
  const Curve curve;
  for (const char* spec : {"exp:tau=-0.01", "tukey"}) {
    for (const bool narrows : {true, false}) {
      const StudyOptions options{.losses = {spec},
                                 .hidden = {{3}},
                                 .protocol = Protocol::swap,
                                 .repeats = 1,
                                 .epochs = 24,
                                 .groups = torch::arange(402) < 201,
                                 .narrow_gradually = narrows};
      const Tensor x = curve.x.repeat({2, 1});
      const Tensor y = curve.y.repeat({2, 1});
      const select::Plan plan(x, y, options);
      Tensor wanted = torch::zeros(24, torch::kDouble);
      for (const std::int64_t fold : {0, 1}) {
        const Mlp model({.features = 1, .hidden = {3}, .outputs = 1, .output = Output::linear});
        unflatten(plan.draw_parameters({0, fold, 0}), model->parameters());
        for (const Epoch& epoch :
             fit(model, curve.x, curve.y, {.loss = spec, .epochs = 24, .narrow_gradually = narrows})
                 .history) {
          wanted[epoch.number - 1] += epoch.training_loss / 2;
        }
      }
      const StudyRow row = study_there(x, y, options).rows[0];
      EXPECT_TRUE(close(torch::tensor(row.training_loss_curve, torch::kDouble), wanted, 1e-3))
          << spec << " " << narrows;
    }
  }
}

TEST_P(Study, NarrowingRescuesANarrowTau) {
  StudyOptions options{.losses = {"exp:tau=-0.1"}, .hidden = {{4}}, .repeats = 20};
  EXPECT_LT(study_thyroid(options).rows[0].error, 0.08);
  options.narrow_gradually = false;
  EXPECT_GT(study_thyroid(options).rows[0].error, 0.2);
}

TEST_P(Study, ReportsNoEpochAtWhichTheLossWasStillWide) {
  // On so much noise the best epoch is an early one.
  const Tensor x = torch::randn({80, 20});
  const Tensor y = x.select(1, 0) + torch::randn(80);
  const StudyResult result = study_there(x, y,
                                         {.losses = {"mse", "exp:tau=-0.05", "tukey"},
                                          .hidden = {{10}},
                                          .repeats = 10,
                                          .epochs = 200,
                                          .initialization = Initialization::small});
  EXPECT_LT(result.rows[0].epoch, 100);
  for (const StudyRow& row : std::span(result.rows).subspan(1)) {
    const std::vector<double>& curve = row.validation_error_curve;
    EXPECT_LT(std::ranges::min_element(curve) - curve.begin(), 99) << row.loss;
    EXPECT_GE(row.epoch, 100) << row.loss;
    EXPECT_EQ(row.error, row.test_error_curve[row.epoch - 1]);
  }
}

}  // namespace
}  // namespace losskit::test
