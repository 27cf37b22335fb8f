// The fused engine against autograd in float64.
#include "engine/engine.h"
#include "model/state.h"
#include "ops/output_layer.h"
#include "support/data.h"
#include "support/every_loss.h"

namespace losskit::test {
namespace {

/// A random network and data, in both engines.
struct Engines {
  Engines(const std::string& spec, const MlpOptions& options, std::int64_t rows)
      : model(options),
        x(torch::randn({rows, options.features})),
        targets(options.output == Output::linear
                    ? torch::randn({rows, options.outputs})
                    : torch::randint(ops::count_classes(options.outputs), {rows}, torch::kLong)),
        trained(spec, {options.output, options.outputs}),
        task({trained.layer, Scaling(options.features), Scaling(options.outputs)},
             {{x, targets, {}, data::all_rows(rows)}}),
        parameters(flatten(model->parameters())),
        fused(make_engine(true, *model, task, trained, parameters)) {
    model->to(torch::kDouble);
    autograd = make_engine(false, *model, task, trained, parameters);
  }

  /// The value, then the gradient.
  Tensor evaluate(engine::Engine& engine) const {
    std::vector<double> result(parameters.size() + 1);
    result[0] = engine.evaluate(parameters, std::span(result).subspan(1));
    return torch::tensor(result, torch::kDouble);
  }

  void expect_agreement(double tolerance = 2e-5) const {
    const Tensor wanted = evaluate(*autograd);
    const Tensor actual = evaluate(*fused);
    EXPECT_TRUE(close(actual[0], wanted[0], tolerance));
    EXPECT_TRUE(
        close(actual, wanted, tolerance, tolerance * number(wanted.slice(0, 1).abs().max())));
    EXPECT_NEAR(fused->error(0), autograd->error(0), 1e-5);
    EXPECT_TRUE(close(doubles(fused->mean_loss(0, trained.descended)), wanted[0], tolerance));
  }

  Mlp model;
  Tensor x;
  Tensor targets;
  engine::TrainingLoss trained;
  engine::Task task;
  std::vector<double> parameters;
  std::unique_ptr<engine::Engine> fused;
  std::unique_ptr<engine::Engine> autograd;
};

TEST_P(EveryLossOnCpu, FusedEngineGivesAutogradsGradient) {
  std::vector<Output> outputs{Output::softmax, Output::sigmoid, Output::tanh, Output::linear};
  if (takes_probabilities()) {
    outputs =
        per_sample() ? std::vector{Output::softmax} : std::vector{Output::sigmoid, Output::tanh};
  }
  for (const Output output : outputs) {
    for (const Activation activation :
         {Activation::tanh, Activation::sigmoid, Activation::relu, Activation::gelu}) {
      for (const std::vector<std::int64_t>& hidden :
           {std::vector<std::int64_t>{}, {5}, {9, 3, 7}}) {
        SCOPED_TRACE(c10::str(static_cast<int>(output), " ", static_cast<int>(activation), " ",
                              hidden.size()));
        const bool single =
            hidden.size() == 1 && output != Output::softmax && info().fewest_outputs == 1;
        Engines(spec(),
                {.features = 6,
                 .hidden = hidden,
                 .outputs = single ? 1 : 4,
                 .activation = activation,
                 .output = output},
                263)
            .expect_agreement(output == Output::linear ? 1e-4 : 2e-5);
      }
    }
  }
}

TEST(FusedEngine, KeepsTheGradientOfNoisyLabelLossesAtSaturatedLogits) {
  torch::manual_seed(0);
  for (const char* spec : {"gce:q=0.01", "sce"}) {
    Engines engines(spec, {.features = 4, .hidden = {}, .outputs = 3, .output = Output::softmax},
                    50);
    for (double& parameter : engines.parameters) {
      parameter *= 100;
    }
    // Nearly every row is then saturated, and a wrong one's gradient is still that of its paper.
    const Tensor parameters = torch::tensor(engines.parameters, torch::kDouble).requires_grad_();
    const Tensor log_p =
        torch::linear(engines.x.to(torch::kDouble), parameters.slice(0, 0, 12).view({3, 4}),
                      parameters.slice(0, 12))
            .log_softmax(1)
            .gather(1, engines.targets.unsqueeze(1));
    const Tensor value =
        (spec[0] == 'g' ? -(0.01 * log_p).expm1() / 0.01 : -0.1 * log_p - 4 * log_p.expm1()).mean();
    const Tensor wanted =
        torch::cat({value.view(1), torch::autograd::grad({value}, {parameters})[0]});
    EXPECT_TRUE(close(engines.evaluate(*engines.fused), wanted, 1e-4, 1e-6)) << spec;
    EXPECT_TRUE(close(engines.evaluate(*engines.autograd), wanted, 1e-4, 1e-6)) << spec;
  }
}

TEST(FusedEngine, IsRightAtAnySize) {
  torch::manual_seed(0);
  const auto draw = [](std::int64_t most) {
    return torch::randint(1, most + 1, {}).item<std::int64_t>();
  };
  for (int trial = 0; trial < 60; ++trial) {
    const MlpOptions options{.features = draw(40),
                             .hidden = {draw(40), draw(9)},
                             .outputs = draw(20),
                             .output = Output::tanh};
    const std::int64_t rows = draw(trial % 3 == 0 ? 3000 : 70);
    SCOPED_TRACE(c10::str(*Mlp(options), " on ", rows));
    Engines(trial % 2 == 0 ? "mse" : "moller", options, rows).expect_agreement();
  }
}

TEST(FusedEngine, FollowsTheExponentialLossesPastOverflow) {
  torch::manual_seed(0);
  for (const char* spec : {"exp:tau=0.1", "exp:tau=-0.1", "moller:alpha=40"}) {
    Engines engines(spec, {.features = 6, .hidden = {8}, .outputs = 11, .output = Output::tanh},
                    500);
    for (const double factor : {1.0, 1.01, 3.0, 0.01}) {
      for (double& parameter : engines.parameters) {
        parameter *= factor;
      }
      const Tensor wanted = engines.evaluate(*engines.autograd);
      EXPECT_TRUE(close(engines.evaluate(*engines.fused), wanted, 1e-4,
                        3e-4 * number(wanted.slice(0, 1).abs().max())))
          << spec;
    }
  }
}

TEST(FusedEngine, IsBitIdenticalForAnyNumberOfThreads) {
  const Engines engines("ce", {.features = 30, .hidden = {30}, .outputs = 3}, 20000);
  const Tensor first = engines.evaluate(*engines.fused);
  for (const int threads : {1, 3, 8}) {
    const ThreadCount count(threads);
    EXPECT_TRUE(engines.evaluate(*engines.fused).equal(first));
  }
}

TEST(FusedEngine, CurvatureIsTheWeightedSquareOfTheJacobian) {
  torch::manual_seed(0);
  for (const Output output : {Output::linear, Output::tanh, Output::softmax}) {
    const Engines engines("cauchy:c=1",
                          {.features = 2, .hidden = {3, 2}, .outputs = 2, .output = output}, 250);
    const Tensor y = ops::activate(engines.model->logits(engines.x), output).flatten();
    const Tensor& targets = engines.targets;
    const Tensor t =
        output == Output::linear ? targets : ops::code_labels(targets, 2, output, torch::kDouble);
    std::vector<Tensor> rows;
    rows.reserve(y.numel());
    for (std::int64_t i = 0; i < y.numel(); ++i) {
      rows.push_back(torch::nn::utils::parameters_to_vector(
          torch::autograd::grad({y[i]}, engines.model->parameters(), {}, true)));
    }
    const Tensor jacobian = torch::stack(rows);
    const Tensor wanted =
        (jacobian.t() / (1 + (t.flatten() - y).square())).matmul(jacobian) / y.numel();

    const Tensor actual = torch::empty_like(wanted);
    dynamic_cast<optim::LeastSquares&>(*engines.fused)
        .curvature(engines.parameters,
                   {actual.data_ptr<double>(), static_cast<std::size_t>(actual.numel())});
    EXPECT_TRUE(close(actual, wanted, 1e-4, 1e-6));
  }
}

}  // namespace
}  // namespace losskit::test
