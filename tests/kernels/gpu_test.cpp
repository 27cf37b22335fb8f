// What is particular to the GPU's kernels: their grids, their alignment and their asserts.
#include "kernels/cuda/plan_launch.h"
#include "ops/describe_call.h"
#include "ops/on_gpu.h"
#include "support/backend.h"
#include "support/data.h"

namespace losskit::test {
namespace {

using torch::autograd::grad;

class GpuKernels : public ByBackend {};
INSTANTIATE_TEST_SUITE_P(On, GpuKernels, testing::Values(Backend::emulated, Backend::cuda),
                         name_by_backend);

std::vector<Tensor> with_gradient(const Tensor& y, const Tensor& t, const char* spec) {
  const Tensor input = y.detach().requires_grad_();
  const Tensor value = loss(input, t, spec);
  return {value, grad({3 * value}, {input})[0]};
}

TEST_P(GpuKernels, AGridThatLoopsGivesThePlainFormulaAndRepeatsExactly) {
  // More elements, and more samples, than the largest grid has threads.
  const Tensor y = leaf(torch::randn({1'100'003, 4}));
  const Tensor t = torch::randn(y.sizes());
  const Tensor squares = (t - y).to(torch::kDouble).square();
  const std::vector<std::pair<const char*, Tensor>> cases{
      {"cauchy:c=1", squares.log1p().mean() / 2},
      {"log_exp:tau=2", 2 * ((squares.sum(1) / 2).logsumexp(0) - std::log(y.size(0)))}};
  for (const auto& [spec, wanted] : cases) {
    const auto first = with_gradient(place(y.detach()), place(t), spec);
    EXPECT_TRUE(close(first[0], wanted, 1e-6)) << spec;
    EXPECT_TRUE(close(first[1], grad({3 * wanted}, {y}, {}, true)[0], 1e-4, 1e-12)) << spec;
    EXPECT_TRUE(loss(place(y.detach()), place(t), spec).equal(first[0])) << spec;
  }
}

TEST_P(GpuKernels, TakeEveryAlignmentOfEveryType) {
  for (const torch::Dtype type : {torch::kFloat, torch::kDouble, torch::kHalf, torch::kBFloat16}) {
    for (const std::int64_t offset : {0, 1, 2, 4}) {
      for (const std::int64_t outputs : {6, 8}) {
        const Tensor y = torch::rand(offset + 9 * outputs, type).slice(0, offset).view({9, -1});
        const Tensor t = torch::rand(y.sizes(), type);
        const Tensor r = t.to(torch::kDouble) - y;
        for (const char* spec : {"l2", "l2:norm=true"}) {
          const auto actual = with_gradient(place(y), place(t), spec);
          const double terms = std::string_view(spec) == "l2" ? 9.0 * outputs : 9.0;
          EXPECT_TRUE(close(actual[0], r.square().sum() / 2 / terms, 0.005));
          EXPECT_TRUE(close(actual[1], -3 * r / terms, 0.01, 1e-7));
        }
      }
    }
  }
}

TEST_P(GpuKernels, LeaveToTensorOpsWhatTheyDoNotSuit) {
  for (const auto& shape : {std::vector<std::int64_t>{2, 100'000}, {2, 2, 2, 2, 2, 2, 2, 2}}) {
    const Tensor r = torch::rand(shape, torch::kDouble);
    const Tensor placed = place(r);
    EXPECT_FALSE(ops::suits_gpu_kernels(
        {.loss = &formula::find_loss("exp"), .input = placed, .target = placed, .dim = 1}));
    EXPECT_TRUE(close(exp_loss(0 * placed, placed, 1e5, {.dim = 1}),
                      1e5 * (r.square().sum(1) / 1e5).exp().mean()));
  }
}

TEST_P(GpuKernels, TakeNumbersThatAreOnTheHost) {
  const Tensor r = torch::rand({5, 3}, torch::kDouble);
  const Tensor value = huber_loss(place(0 * r), place(r), doubles(0.5),
                                  {.weight = doubles(2.), .reduction = Reduction::sum});
  EXPECT_TRUE(close(value, 2 * torch::huber_loss(0 * r, r, at::Reduction::Sum, 0.5)));
}

TEST_P(GpuKernels, TrainAModelThatIsOnTheirDevice) {
  const Tensor x = place(thyroid().features);
  for (const char* spec : {"ce", "exp:tau=0.1"}) {
    const Mlp model = thyroid_model();
    model.ptr()->to(x.device());
    fit(model, x, place(thyroid().labels),
        {.loss = spec, .epochs = 200, .engine = Engine::autograd});
    EXPECT_LT(error_rate(model->predict(x).cpu(), thyroid().labels), 0.03) << spec;
  }
}

/// On a GPU, an assert ends the process's use of it. tests/python/test_cuda.py tries those.
class EmulatedKernels : public OnBackend {
 protected:
  void SetUp() override { use(Backend::emulated); }
};

TEST_F(EmulatedKernels, AssertWhatTheHostCannotCheck) {
  for (const std::int64_t outputs : {3, 3000}) {
    const Tensor t = torch::rand({50, outputs});
    const Tensor y = t.clone();
    y[49][outputs - 1] = 1.5;
    const Tensor mask = torch::arange(50) < 49;
    const auto fails = [](auto action) { return fails_naming({"device-side", "[0, 1]"}, action); };
    EXPECT_TRUE(fails([&] { binary_cross_entropy_loss(y, t); }));
    EXPECT_TRUE(fails([&] { gce_loss(y, t, 0.5, {.reduction = Reduction::none}); }));
    EXPECT_TRUE(all_finite(binary_cross_entropy_loss(y, t, {.weight = mask.unsqueeze(1)})));
    EXPECT_TRUE(all_finite(gce_loss(y, t, 0.5, {.weight = mask})));
  }
  for (const std::int64_t label : {-1, 3}) {
    EXPECT_TRUE(fails_naming({"device-side", "label"}, [&] {
      classification_loss(torch::zeros({1, 3}), torch::tensor({label}));
    }));
  }
}

/// The shape of a launch of "exp" or "mse", with no memory behind it.
gpu::LossLaunch plan(const char* name, at::IntArrayRef sizes, at::IntArrayRef strides) {
  static float somewhere = 0;
  const Tensor x = torch::from_blob(&somewhere, sizes, strides);
  const formula::LossInfo& loss = formula::find_loss(name);
  return gpu::plan_launch(
      ops::describe_inputs({.loss = &loss,
                            .input = x,
                            .target = x,
                            .dim = formula::has_term_per_sample(loss.family) ? 1 : -1}));
}

TEST(PlanLaunch, GivesEachLayoutThreadsThatReadNeighbouringMemory) {
  EXPECT_EQ(plan("exp", {10000, 3}, {3, 1}).group, 1);
  EXPECT_EQ(plan("exp", {10000, 100}, {100, 1}).group, 16);
  EXPECT_EQ(plan("exp", {10000, 50000}, {50000, 1}).group, gpu::kThreads);
  EXPECT_EQ(plan("exp", {8, 100, 4096}, {409600, 4096, 1}).group, 1);
  EXPECT_TRUE(plan("exp", {10000, 2048}, {2048, 1}).is_usual);
  EXPECT_FALSE(plan("exp", {10000, 2049}, {2049, 1}).is_usual);

  const gpu::LossLaunch huge = plan("mse", {1 << 20, 1 << 20}, {1, 1 << 20});
  EXPECT_EQ(huge.shape.columns, std::int64_t{1} << 40);
  EXPECT_TRUE(huge.is_usual);
}

}  // namespace
}  // namespace losskit::test
