// classification_loss, against torch and against the same loss taken step by step.
#include "support/every_loss.h"

namespace losskit::test {
namespace {

using torch::autograd::grad;

/// The value, and the gradient for an incoming one that varies.
std::vector<Tensor> with_gradient(const Tensor& value, const Tensor& logits,
                                  bool create_graph = false) {
  const Tensor upstream = torch::arange(value.numel(), value.options()).view_as(value) % 3 + 0.5;
  return {value, grad({value}, {logits}, {upstream}, true, create_graph)[0]};
}

testing::AssertionResult agree(const std::vector<Tensor>& a, const std::vector<Tensor>& b,
                               double tolerance) {
  const auto value = close(a[0], b[0], tolerance, tolerance);
  return value ? close(a[1], b[1], tolerance, tolerance * (1e-3 + number(b[1].abs().max())))
               : value;
}

const std::vector<std::vector<std::int64_t>> kShapes{{70, 2},  {131, 7},  {9, 40},
                                                     {5, 300}, {2, 2100}, {3, 4, 5, 17}};

Tensor random_labels(std::vector<std::int64_t> shape) {
  const std::int64_t classes = std::max<std::int64_t>(shape[1], 2);
  shape.erase(shape.begin() + 1);
  return torch::randint(classes, shape, torch::kLong);
}

/// Takes and gives CPU tensors.
Tensor classify(const Tensor& logits, const Tensor& labels, std::string_view spec,
                ClassificationOptions options) {
  options.weight = OnBackend::place(options.weight);
  return classification_loss(OnBackend::place(logits), OnBackend::place(labels), spec, options)
      .cpu();
}

/// The outputs that a loss takes, by whether it is of probabilities and has a term per sample.
std::vector<Output> outputs_for(bool takes_probabilities, bool per_sample) {
  if (takes_probabilities) {
    return {per_sample ? Output::softmax : Output::sigmoid};
  }
  return {Output::softmax, Output::sigmoid, Output::tanh};
}

class CrossEntropy : public ByBackend {};
INSTANTIATE_TEST_SUITE_P(On, CrossEntropy,
                         testing::Values(Backend::cpu, Backend::tensor_ops, Backend::emulated,
                                         Backend::cuda),
                         name_by_backend);

TEST_P(CrossEntropy, HasEveryOptionOfTorchs) {
  for (const auto& shape : kShapes) {
    const Tensor logits = leaf(3 * torch::randn(shape, torch::kDouble));
    const Tensor labels = random_labels(shape);
    const Tensor ignoring = labels.masked_fill(torch::rand(labels.sizes()) < 0.3, -100);
    for (const Tensor& target : {labels, ignoring, torch::rand(shape, torch::kDouble)}) {
      for (const Tensor& weight : {Tensor(), torch::rand(shape[1], torch::kDouble)}) {
        for (const double smoothing : {0.0, 0.2}) {
          for (const auto& [ours, theirs] : {std::pair(Reduction::none, at::Reduction::None),
                                             {Reduction::sum, at::Reduction::Sum},
                                             {Reduction::mean, at::Reduction::Mean}}) {
            SCOPED_TRACE(c10::str(logits.sizes(), target.scalar_type(), weight.defined(), " ",
                                  smoothing, " ", theirs));
            const Tensor value =
                classify(logits, target, "ce",
                         {.reduction = ours, .weight = weight, .label_smoothing = smoothing});
            const Tensor wanted =
                torch::cross_entropy_loss(logits, target, weight, theirs, -100, smoothing);
            ASSERT_TRUE(agree(with_gradient(value, logits), with_gradient(wanted, logits), 1e-11));
          }
        }
      }
    }
  }
}

TEST_P(EveryLoss, FromLogitsEqualsActivatingAndCodingFirst) {
  for (const Output output : outputs_for(takes_probabilities(), per_sample())) {
    for (const auto& shape : kShapes) {
      // Wide sigmoid and tanh layers start near their targets, or an exponential would overflow.
      const bool saturated = shape[1] > 10 && output != Output::softmax;
      const Tensor logits = leaf(torch::randn(shape, torch::kDouble) - (saturated ? 4 : 0));
      const Tensor labels = random_labels(shape);
      const Tensor weight = torch::rand(shape[1], torch::kDouble);
      const Tensor per_row = weight.index({labels}) * (labels != 1);
      for (const double smoothing : {0.0, 0.1}) {
        if (smoothing > 0 && info().is_cross_entropy && per_sample()) {
          continue;  // as "ce", which weighs the smoothing as torch does
        }
        const Tensor hot = torch::one_hot(labels, shape[1]).movedim(-1, 1).to(torch::kDouble);
        const Tensor p = hot * (1 - smoothing) + smoothing / static_cast<double>(shape[1]);
        const Tensor squashed = output == Output::tanh ? logits.tanh() : logits.sigmoid();
        const Tensor y = output == Output::softmax ? logits.softmax(1) : squashed;
        for (const Reduction reduction : reductions()) {
          SCOPED_TRACE(
              c10::str(logits.sizes(), " ", int(output), " ", smoothing, " ", int(reduction)));
          const auto wanted =
              with_gradient(call(y, output == Output::tanh ? 2 * p - 1 : p,
                                 {.weight = by_row(per_row),
                                  .reduction = reduction,
                                  .dim = per_sample() ? std::optional(1) : std::nullopt}),
                            logits);
          const ClassificationOptions options{output, reduction, weight, 1, smoothing};
          const Tensor value = classify(logits, labels, spec(), options);
          ASSERT_TRUE(agree(with_gradient(value, logits), wanted, 1e-9));
          ASSERT_TRUE(agree(with_gradient(value, logits, /*create_graph=*/true), wanted, 1e-9));
          const Tensor narrow = leaf(logits.to(torch::kFloat));
          ASSERT_TRUE(agree(with_gradient(classify(narrow, labels, spec(), options), narrow),
                            wanted, 1e-4));
        }
      }
    }
  }
}

TEST_P(EveryLoss, AnIgnoredLabelHidesItsLogits) {
  const Output output = takes_probabilities() && !per_sample() ? Output::sigmoid : Output::softmax;
  const Tensor clean = leaf(torch::randn({1, 3}, torch::kDouble));
  const Tensor logits = leaf(torch::cat({clean, doubles({{kNan, kInf, 0.}})}));
  const auto wanted = with_gradient(classify(clean, torch::tensor({2}), spec(), {output}), clean);
  for (const bool create_graph : {false, true}) {
    const auto actual = with_gradient(classify(logits, torch::tensor({2, -100}), spec(), {output}),
                                      logits, create_graph);
    EXPECT_TRUE(agree({actual[0], actual[1].slice(0, 0, 1)}, wanted, 1e-12));
    EXPECT_TRUE(all_zero(actual[1][1]));
    const auto none = with_gradient(classify(logits, torch::tensor({-100, -100}), spec(), {output}),
                                    logits, create_graph);
    EXPECT_TRUE(all_zero(none[0]) && all_zero(none[1]));
  }
  EXPECT_TRUE(std::isnan(number(classify(logits, torch::tensor({2, 2}), spec(), {output}))));
}

TEST_P(CrossEntropy, AZeroIncomingGradientOrAnIgnoredLabelHidesNan) {
  const Tensor logits = leaf(doubles({{0., 1.}, {kNan, 0.}}));
  const Tensor hidden = classify(logits, torch::tensor({0, 1}), "ce", {});
  EXPECT_TRUE(all_zero(grad({hidden}, {logits}, {doubles(0.)})[0]));
  const Tensor terms =
      classify(logits, torch::tensor({0, 1}), "ce", {.reduction = Reduction::none});
  EXPECT_TRUE(all_zero(grad({terms[0]}, {logits})[0][1]));
}

TEST_P(CrossEntropy, AnInfiniteLogitOnTheRightSideCostsNothing) {
  for (const Output output : {Output::softmax, Output::sigmoid, Output::tanh}) {
    const Tensor logits = leaf(doubles({{output == Output::softmax ? 0 : kInf, -kInf}}));
    for (const Tensor& labels : {torch::tensor({0}), doubles({{1., 0.}})}) {
      const auto outcome = with_gradient(classify(logits, labels, "ce", {output}), logits);
      EXPECT_TRUE(all_zero(outcome[0]) && all_zero(outcome[1])) << static_cast<int>(output);
    }
  }
}

TEST_P(CrossEntropy, OnSeveralSigmoidsWeighsColumnsAsTorchDoes) {
  for (const auto& shape : kShapes) {
    const Tensor logits = leaf(3 * torch::randn(shape, torch::kDouble));
    const Tensor hot = torch::rand(shape) < 0.3;
    hot[0] = false;
    const Tensor weight = torch::rand(shape[1], torch::kDouble);
    const Tensor columns = shape.size() == 2 ? weight : weight.view({-1, 1, 1});
    for (const auto& [ours, theirs] : {std::pair(Reduction::none, at::Reduction::None),
                                       {Reduction::sum, at::Reduction::Sum},
                                       {Reduction::mean, at::Reduction::Mean}}) {
      const auto wanted = with_gradient(torch::binary_cross_entropy_with_logits(
                                            logits, hot.to(torch::kDouble), columns, {}, theirs),
                                        logits);
      for (const auto type : {torch::kDouble, torch::kLong, torch::kUInt8, torch::kBool}) {
        const Tensor value = classify(logits, hot.to(type), "ce", {Output::sigmoid, ours, weight});
        ASSERT_TRUE(agree(with_gradient(value, logits), wanted, 1e-11)) << type << theirs;
      }
    }
  }
}

TEST_P(CrossEntropy, AColumnsWeightMultipliesItsSquaredResidual) {
  const Tensor logits = leaf(torch::randn({6, 3}, torch::kDouble));
  const Tensor hot = (torch::rand({6, 3}) < 0.4).to(torch::kDouble);
  const Tensor weight = doubles({0.5, 0., 3.});
  const Tensor s = (weight * (2 * hot - 1 - logits.tanh()).square()).sum(1);
  const Tensor value =
      classify(logits, hot, "exp:tau=-4", {.output = Output::tanh, .weight = weight});
  EXPECT_TRUE(agree(with_gradient(value, logits),
                    with_gradient((-4 * (s / -4).exp()).mean(), logits), 1e-12));
}

TEST_P(CrossEntropy, NoisyLabelLossesKeepTheirGradientAtAnyLogit) {
  for (const double gap : {10.0, 40.0, 200.0}) {
    for (const auto type : {torch::kFloat, torch::kDouble}) {
      const Tensor logits = leaf(doubles({{0., gap, -kInf}}).to(type));
      const Tensor wide = leaf(doubles({{0., gap}}));
      const Tensor log_p = wide.log_softmax(1)[0];
      const std::map<std::string, Tensor> by_the_papers{
          {"gce:q=0.01", (1 - (0.01 * log_p[0]).exp()) / 0.01},
          {"sce", -0.1 * log_p[0] + 4 * log_p[1].exp()}};
      for (const auto& [spec, formula] : by_the_papers) {
        auto wanted = with_gradient(formula, wide);
        wanted[1] = torch::constant_pad_nd(wanted[1], {0, 1});
        for (const Tensor& labels : {torch::tensor({0}), doubles({{1., 0., 0.}})}) {
          for (const bool create_graph : {false, true}) {
            const Tensor value = classify(logits, labels, spec, {});
            EXPECT_TRUE(agree(with_gradient(value, logits, create_graph), wanted, 1e-5))
                << spec << gap;
          }
        }
        const Tensor smoothed =
            classify(logits.slice(1, 0, 2), torch::tensor({0}), spec, {.label_smoothing = 1e-9});
        EXPECT_TRUE(agree(with_gradient(smoothed, logits), wanted, 1e-5)) << spec << gap;
      }
    }
  }
}

TEST_P(EveryLoss, ClassWeightsOfOneChangeNothing) {
  for (const Output output : outputs_for(takes_probabilities(), per_sample())) {
    for (const std::int64_t outputs : {1, 4}) {
      if (outputs == 1 && (output == Output::softmax || info().fewest_outputs > 1)) {
        continue;
      }
      const Tensor logits = leaf(torch::randn({7, outputs}, torch::kDouble));
      const Tensor dense = torch::rand({7, outputs}, torch::kDouble);
      dense[0] = 0;
      const Tensor ones = torch::ones(std::max<std::int64_t>(outputs, 2));
      for (const Tensor& labels : {random_labels({7, outputs}), dense, dense > 0.5,
                                   dense.masked_fill(dense > 0.7, -100)}) {
        for (const Reduction reduction : reductions()) {
          const auto with = [&](const Tensor& weight) {
            return with_gradient(
                classify(logits, labels, spec(), {output, reduction, weight, -100, 0.1}), logits);
          };
          ASSERT_TRUE(agree(with(ones), with({}), 1e-12))
              << static_cast<int>(output) << static_cast<int>(reduction) << labels;
        }
      }
    }
  }
}

TEST_P(EveryLoss, AnIgnoredEntryCountsForNothing) {
  for (const Output output : outputs_for(takes_probabilities(), per_sample())) {
    const Tensor clean = leaf(torch::randn({5, 3}, torch::kDouble));
    const Tensor labels = torch::one_hot(torch::arange(5) % 3).to(torch::kDouble);
    const auto wanted = with_gradient(classify(clean, labels, spec(), {output}), clean);
    // A row of ignored entries, and for independent outputs a column too. smf would see a rival
    // there.
    const std::int64_t column =
        output != Output::softmax && info().family != formula::Family::row ? 1 : 0;
    const Tensor logits = leaf(torch::constant_pad_nd(clean, {0, column, 0, 1}, kNan));
    for (const auto type : {torch::kDouble, torch::kLong}) {
      const Tensor padded = torch::constant_pad_nd(labels, {0, column, 0, 1}, -100).to(type);
      EXPECT_TRUE(agree(with_gradient(classify(logits, padded, spec(), {output}), logits),
                        {wanted[0], torch::constant_pad_nd(wanted[1], {0, column, 0, 1})}, 1e-12))
          << static_cast<int>(output);
    }
  }
}

TEST_P(EveryLossOnCpu, WithoutKernelsStillRefusesBadLabelsAndLogits) {
  use(Backend::tensor_ops);
  const Output output = outputs_for(takes_probabilities(), per_sample())[0];
  for (const std::int64_t label : {-1, 3}) {
    EXPECT_ANY_THROW(classification_loss(
        torch::zeros({2, 3}), torch::tensor({std::int64_t{0}, label}), spec(), {output}));
  }
  for (const double logit : {-0.5, 1.5}) {
    const Tensor y = doubles({{0.5, logit}});
    EXPECT_EQ(bool{fails_naming({"classification_loss"}, [&] { call(y, random({1, 2})); })},
              takes_probabilities());
  }
}

TEST_P(EveryLossOnCpu, RefusesLabelsThatAreNoProbabilities) {
  const Output output = outputs_for(takes_probabilities(), per_sample())[0];
  const auto with = [&](double label) {
    return classification_loss(torch::zeros({1, 2}), doubles({{0., label}}), spec(), {output});
  };
  EXPECT_TRUE(fails_naming({"from 0 to 1", "ignore_index", "is -1"}, [&] { with(-1); }));
  EXPECT_TRUE(fails_naming({"from 0 to 1", "is 1.5"}, [&] { with(1.5); }));
  EXPECT_TRUE(close(with(1 + 1e-7), with(1), 1e-4));
  EXPECT_TRUE(std::isnan(number(with(kNan))));
}

TEST(ClassificationLoss, CrossEntropyAgreesWithTorch) {
  torch::manual_seed(0);
  const Tensor logits = 3 * torch::randn({9, 4}, torch::kDouble);
  const Tensor labels = torch::arange(9) % 4;
  const Tensor one_hot = torch::one_hot(labels).to(torch::kDouble);
  EXPECT_TRUE(
      close(classification_loss(logits, labels), torch::cross_entropy_loss(logits, labels)));
  EXPECT_TRUE(close(classification_loss(logits, labels, "ce", {.output = Output::sigmoid}),
                    torch::binary_cross_entropy_with_logits(logits, one_hot)));
  EXPECT_TRUE(close(classification_loss(logits, labels, "ce", {.output = Output::tanh}),
                    torch::binary_cross_entropy((1 + logits.tanh()) / 2, one_hot), 1e-6));
  EXPECT_TRUE(close(classification_loss(logits, labels, "exp:tau=-2", {.output = Output::tanh}),
                    exp_loss(logits.tanh(), 2 * one_hot - 1, -2)));
}

TEST(ClassificationLoss, SurvivesExtremeLogitsAndEmptyBatches) {
  const Tensor masked = leaf(doubles({{0., -kInf, 0.}}));
  const Tensor value = classification_loss(masked, torch::tensor({0}));
  EXPECT_NEAR(number(value), std::log(2), 1e-12);
  EXPECT_TRUE(close(grad({value}, {masked})[0], doubles({{-0.5, 0., 0.5}})));

  const Tensor wrong = leaf(torch::tensor({{30.F}}));
  classification_loss(wrong, torch::tensor({0}), "binary_cross_entropy",
                      {.output = Output::sigmoid})
      .backward();
  EXPECT_FLOAT_EQ(wrong.grad().item<float>(), 1);
  EXPECT_EQ(number(classification_loss(torch::empty({0, 3}), torch::empty(0, torch::kLong))), 0);
}

TEST(ClassificationLoss, TakesOneLogitPerSampleOrASingleSample) {
  const Tensor logits = torch::randn(8);
  const Tensor labels = torch::arange(8) % 2;
  const ClassificationOptions options{.output = Output::sigmoid, .reduction = Reduction::none};
  for (const char* spec : {"ce", "exp:tau=-2"}) {
    const Tensor wanted = classification_loss(logits.unsqueeze(1), labels, spec, options).flatten();
    EXPECT_TRUE(close(classification_loss(logits, labels, spec, options), wanted, 1e-6));
    EXPECT_TRUE(close(classification_loss(logits, 1.0 * labels, spec, options), wanted, 1e-6));
  }
  EXPECT_TRUE(close(classification_loss(logits, labels[1]), -logits.log_softmax(0)[1], 1e-6));
}

TEST(ClassificationLoss, NamesWhatIsWrong) {
  const Tensor logits = torch::zeros({2, 3});
  const Tensor labels = torch::tensor({0, 1});
  EXPECT_TRUE(
      fails_naming({"row 1", "is 3", "0 to 2"}, [&] { classification_loss(logits, 3 * labels); }));
  EXPECT_TRUE(
      fails_naming({"[2, 3]", "[1]"}, [&] { classification_loss(logits, labels.slice(0, 1)); }));
  EXPECT_TRUE(fails_naming({"softmax", "'ce'"},
                           [&] { classification_loss(logits, labels, "binary_cross_entropy"); }));
}

TEST(ClassificationLoss, ActivatesHalfTypesInFloat32) {
  const Tensor logit = leaf(torch::tensor({{4.F}}).to(torch::kBFloat16));
  const Tensor value =
      classification_loss(logit, torch::tensor({0}), "mse", {.output = Output::tanh});
  EXPECT_EQ(value.scalar_type(), torch::kBFloat16);
  EXPECT_NEAR(number(grad({value}, {logit})[0]), 2 * (std::tanh(4) + 1) / std::pow(std::cosh(4), 2),
              1e-4);
}

}  // namespace
}  // namespace losskit::test
