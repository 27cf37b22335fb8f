// A reduced loss allocates one input-sized buffer per gradient, and nothing else of any size.
#include <c10/core/CPUAllocator.h>

#include "support/every_loss.h"

namespace losskit::test {
namespace {

/// While it lives, counts the bytes of all tensors that are allocated.
class CountingAllocator final : public c10::Allocator {
 public:
  CountingAllocator() { c10::SetCPUAllocator(this); }
  ~CountingAllocator() override { c10::SetCPUAllocator(original_); }
  CountingAllocator(const CountingAllocator&) = delete;
  CountingAllocator& operator=(const CountingAllocator&) = delete;

  c10::DataPtr allocate(std::size_t size) override {
    bytes += size;
    return original_->allocate(size);
  }
  void copy_data(void* to, const void* from, std::size_t count) const override {
    default_copy_data(to, from, count);
  }

  std::size_t bytes = 0;

 private:
  c10::Allocator* original_ = c10::GetCPUAllocator();
};

TEST_P(EveryLossOnCpu, AllocatesOnlyTheGradients) {
  constexpr std::size_t kScalars = 256;
  for (const torch::Dtype type : {torch::kFloat, torch::kHalf, torch::kBFloat16}) {
    for (const Tensor& weight : {Tensor(), by_row(torch::rand(5000) > 0.5)}) {
      for (const int gradients : {0, 1, 2}) {
        const Tensor y = random({4, 5000}, type).t().requires_grad_(gradients >= 1);
        const Tensor t = random({5000, 4}, type).requires_grad_(gradients >= 2);
        CountingAllocator allocator;  // NOLINT(misc-const-correctness): torch changes it
        const Tensor value = call(y, t, {.weight = weight});
        if (gradients > 0) {
          (3 * value).backward();
        }
        EXPECT_GE(allocator.bytes, gradients * y.nbytes());
        EXPECT_LE(allocator.bytes, gradients * y.nbytes() + kScalars) << type << ", " << gradients;
      }
    }
  }
}

TEST(ClassificationLoss, BuildsNoOneHotTensor) {
  for (const char* spec : {"ce", "gce", "exp:tau=-2", "log_exp:tau=-2", "cauchy"}) {
    const Tensor logits = torch::randn({100, 1000}).requires_grad_();
    const Tensor labels = torch::arange(100);
    const ClassificationOptions options{.weight = torch::rand(1000), .ignore_index = 3};
    CountingAllocator allocator;  // NOLINT(misc-const-correctness): torch changes it
    classification_loss(logits, labels, spec, options).backward();
    EXPECT_LE(allocator.bytes, logits.nbytes() + 4096) << spec;
  }
}

TEST(LargeGradients, ReuseMemoryOnlyOnceItIsFree) {
  const Tensor y = torch::rand({4, 2200000}).t().requires_grad_();
  const auto gradient = [&](double target) {
    const Tensor t = torch::full({}, target).expand_as(y);
    return torch::autograd::grad({l2_loss(y, t, {.reduction = Reduction::sum})}, {y})[0];
  };
  const Tensor kept = gradient(0);
  const void* freed = gradient(1).data_ptr();
  const Tensor reused = gradient(2);
  EXPECT_EQ(reused.data_ptr(), freed);
  EXPECT_EQ(reused.strides(), y.strides());
  EXPECT_TRUE(reused.equal(y - 2) && kept.equal(y));
}

TEST(LargeGradients, AreKeptForReuseOnlyUpToALimit) {
  // The bytes that are newly allocated for two gradients, after two of that size were freed.
  const auto allocated_again = [](std::int64_t megabytes) {
    const Tensor y = torch::zeros({}).expand({megabytes << 18}).requires_grad_();
    const auto take_two = [&] {
      const auto gradient = [&] { return torch::autograd::grad({l2_loss(y, y.detach())}, {y})[0]; };
      return std::pair(gradient(), gradient());
    };
    take_two();
    CountingAllocator allocator;  // NOLINT(misc-const-correctness): torch changes it
    take_two();
    return allocator.bytes >> 20;
  };
  EXPECT_EQ(allocated_again(129), 2 * 129);
  EXPECT_EQ(allocated_again(64), 0);
  EXPECT_EQ(allocated_again(100), 100);
}

}  // namespace
}  // namespace losskit::test
