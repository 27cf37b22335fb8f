// Studies on a GPU against the CPU's, which draw the same splits and initial weights. Their curves
// agree until rounding errors have grown, and so these studies are short.
#include "formula/catalog.h"
#include "select/resident/chip_layout.h"
#include "select/resident/launch_length.h"
#include "support/data.h"
#include "support/every_loss.h"

namespace losskit::test {
namespace {

class StudyOnGpu : public ByBackend {
 protected:
  static StudyResult on_cpu(const Tensor& x, const Tensor& y, const StudyOptions& options) {
    const bool was_emulating = gpu::emulating.exchange(false);
    StudyResult result = study(x, y, options);
    gpu::emulating = was_emulating;
    return result;
  }

  static void expect_as_on_cpu(const Tensor& x, const Tensor& y, const StudyOptions& options) {
    const StudyResult actual = study(place(x), place(y), options);
    const StudyResult wanted = on_cpu(x, y, options);
    ASSERT_EQ(actual.rows.size(), wanted.rows.size());
    // One sample may change sides.
    const double floor =
        y.is_floating_point() ? 0 : 4.1 / static_cast<double>(x.size(0) * options.repeats);
    for (std::size_t i = 0; i < actual.rows.size(); ++i) {
      const auto agree = [&](std::vector<double> StudyRow::* curve, double absolute) {
        return close(torch::tensor(actual.rows[i].*curve, torch::kDouble),
                     torch::tensor(wanted.rows[i].*curve, torch::kDouble), 2e-4, absolute);
      };
      SCOPED_TRACE(c10::str(actual.rows[i].loss, " ", at::IntArrayRef(actual.rows[i].hidden)));
      EXPECT_TRUE(agree(&StudyRow::training_loss_curve, 0));
      EXPECT_TRUE(agree(&StudyRow::validation_error_curve, floor));
      EXPECT_TRUE(agree(&StudyRow::test_error_curve, floor));
      EXPECT_EQ(actual.rows[i].failed, wanted.rows[i].failed);
    }
  }

  static std::vector<std::string> every_spec(bool for_regression) {
    std::vector<std::string> specs{"cauchy:norm=true", "exp:tau=-0.1", "exp:tau=0.05"};
    for (const formula::LossInfo& loss : formula::catalog()) {
      if (loss.form == formula::Form::listed && (!for_regression || loss.requirement.empty())) {
        specs.push_back(default_spec(loss));
      }
    }
    return specs;
  }
};
INSTANTIATE_TEST_SUITE_P(On, StudyOnGpu, testing::Values(Backend::emulated, Backend::cuda),
                         name_by_backend);

TEST_P(StudyOnGpu, ClassifiesWithEveryLoss) {
  expect_as_on_cpu(thyroid().features, thyroid().labels,
                   {.losses = every_spec(false), .hidden = {{3}}, .repeats = 2, .epochs = 20});
}

TEST_P(StudyOnGpu, RegressesWithEveryLossAsItsScaleFollowsTheResiduals) {
  // Units far from 1, missing values, a constant column, an outlier, and several tiles of rows.
  const Tensor x = torch::randn({531, 3}, torch::kDouble);
  const Tensor y = 1e9 + 100 * x.slice(1, 0, 2).sin();
  y[5][1] = 1.000001e9;
  x.select(1, 0).add_(1e10);
  x.select(1, 2).fill_(7.1);
  x[3][1] = kNan;
  expect_as_on_cpu(x, y,
                   {.losses = every_spec(true),
                    .hidden = {{5}},
                    .repeats = 1,
                    .epochs = 8,
                    .fill_missing = true});
  expect_as_on_cpu(
      x.slice(0, 0, 30), y.select(1, 0).slice(0, 0, 30),
      {.losses = {"tukey"}, .hidden = {{2}}, .repeats = 2, .epochs = 8, .fill_missing = true});
}

TEST_P(StudyOnGpu, TakesEveryActivationOutputAndShape) {
  const Tensor x = torch::randn({300, 9});
  const Tensor score = x.select(1, 0) + x.select(1, 8);
  const std::vector<std::vector<std::int64_t>> shapes{{}, {1}, {70}, {6, 9, 4}};
  const std::vector<std::pair<Activation, Output>> layers{{Activation::tanh, Output::tanh},
                                                          {Activation::sigmoid, Output::sigmoid},
                                                          {Activation::relu, Output::softmax},
                                                          {Activation::gelu, Output::tanh}};
  for (const auto& [activation, output] : layers) {
    for (const Tensor& labels : {score > 0, score.clamp(-2, 2).round()}) {
      expect_as_on_cpu(x, labels.to(torch::kLong),
                       {.losses = {"ce", "mse"},
                        .hidden = shapes,
                        .protocol = Protocol::swap,
                        .repeats = 1,
                        .epochs = 6,
                        .activation = activation,
                        .output = output});
    }
  }
}

TEST_P(StudyOnGpu, GivesEachCandidateAnEngineThatSuitsIt) {
  // Too deep and too wide for the chip, beside one that fits.
  StudyOptions options{.losses = {"ce", "exp:tau=-0.1"},
                       .hidden = {{3}, std::vector<std::int64_t>(9, 3), {150, 150}},
                       .repeats = 2,
                       .epochs = 6};
  expect_as_on_cpu(thyroid().features, thyroid().labels, options);
  options.optimizer = Optimizer::lbfgs;
  options.epochs = 3;
  expect_as_on_cpu(thyroid().features, thyroid().labels, options);
  const Curve curve;
  const c10::InferenceMode inference;
  expect_as_on_cpu(curve.x, curve.y,
                   {.losses = {"tukey"}, .hidden = {{150, 150}}, .repeats = 1, .epochs = 4});
}

TEST_P(StudyOnGpu, RepeatsExactlyHoweverItsNetworksAreLaunched) {
  // More networks than one launch takes.
  const Tensor x = place(torch::randn({12, 1}));
  const Tensor y = place(torch::arange(12) % 2);
  StudyOptions options{.losses = {"ce", "mse", "l1"}, .hidden = {{}}, .repeats = 1400, .epochs = 1};
  const StudyResult many = study(x, y, options);
  options.losses = {"mse"};
  const StudyResult few = study(x, y, options);
  EXPECT_EQ(many.rows[1].errors, few.rows[0].errors);
  EXPECT_EQ(many.rows[1].training_loss_curve, few.rows[0].training_loss_curve);
  EXPECT_EQ(few.rows[0].errors, on_cpu(x.cpu(), y.cpu(), options).rows[0].errors);
}

TEST_P(StudyOnGpu, GivesTheSameBitsHoweverItsEpochsAreCutIntoLaunches) {
  const Curve curve;
  // τ narrows, and the scale follows the residuals, across the launches.
  const StudyOptions options{
      .losses = {"exp:tau=-0.01", "tukey", "mse"}, .hidden = {{3}}, .repeats = 1, .epochs = 11};
  const StudyResult whole = study(place(curve.x), place(curve.y), options);
  const auto layout = select::resident::lay_out(
      {1, std::vector<std::int64_t>{3}, 1, Activation::tanh, Output::linear}, 64 << 10);
  for (const int epochs : {1, 4}) {
    const double usual =
        std::exchange(select::resident::work_per_launch,
                      (epochs + 0.5) * select::resident::work_per_epoch(*layout, curve.x.size(0)));
    const StudyResult cut = study(place(curve.x), place(curve.y), options);
    select::resident::work_per_launch = usual;
    for (std::size_t i = 0; i < whole.rows.size(); ++i) {
      EXPECT_EQ(cut.rows[i].training_loss_curve, whole.rows[i].training_loss_curve);
      EXPECT_EQ(cut.rows[i].test_error_curve, whole.rows[i].test_error_curve);
    }
  }
}

TEST(Workload, BoundsALaunchByItsLargestNetworkAndByTheirSum) {
  const double limit = select::resident::work_per_launch;
  select::resident::Workload workload;
  workload.add(limit / 10);
  EXPECT_EQ(workload.epochs_per_launch(100), 10);
  for (int network = 0; network < 39; ++network) {
    workload.add(limit / 10);
  }
  EXPECT_EQ(workload.epochs_per_launch(8), 2);
  EXPECT_EQ(workload.epochs_per_launch(2), 0);
}

TEST_P(StudyOnGpu, ReportsProgressCountsFailuresAndCancels) {
  const Tensor labels = place(torch::arange(60) % 2);
  std::int64_t done = -1;
  StudyOptions options{
      .losses = {"smf:gamma=1024", "smf"}, .hidden = {{2}}, .repeats = 3, .epochs = 9};
  options.on_progress = [&](const StudyProgress& progress) {
    done = progress.networks_done;
    return true;
  };
  const StudyResult result = study(labels.unsqueeze(1), labels, options);
  EXPECT_EQ(done, 6);
  EXPECT_EQ(result.rows[0].failed, 3);
  EXPECT_EQ(result.rows[1].failed, 0);
  options.on_progress = [](const StudyProgress&) { return false; };
  EXPECT_TRUE(study(labels.unsqueeze(1), labels, options).cancelled);
}

TEST(ChipLayout, HoldsThePapersNetworksInTheSharedMemoryOfAnyGpu) {
  const auto fits = [](std::int64_t features, std::vector<std::int64_t> hidden,
                       std::int64_t outputs) {
    return select::resident::lay_out({features, hidden, outputs, Activation::tanh, Output::tanh},
                                     64 << 10)
        .has_value();
  };
  EXPECT_TRUE(fits(57, {6}, 1) && fits(10, {20}, 11) && fits(18, {17}, 4));
  EXPECT_FALSE(fits(1000, {1}, 1) || fits(30000, {30000}, 1));
}

}  // namespace
}  // namespace losskit::test
