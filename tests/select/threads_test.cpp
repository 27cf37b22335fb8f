// How studies and fits spread over threads, by a count of each thread's multiply-adds.
#include <atomic>
#include <latch>
#include <map>
#include <mutex>
#include <thread>

#include "kernels/cpu/crew.h"
#include "kernels/cpu/tile.h"
#include "support/data.h"

namespace losskit::test {
namespace {

/// Runs `action` with a counter in place of the kernel of the gradient's products. Returns each
/// thread's share.
template <class Action>
std::vector<double> shares_of_work(Action action) {
  static std::mutex mutex;
  static std::map<std::thread::id, double> work;
  static const auto kernel = cpu::kernels().layers.accumulate;
  auto& slot = const_cast<cpu::Kernels&>(cpu::kernels()).layers.accumulate;
  work.clear();
  slot = [](const cpu::OuterProduct& product) {
    kernel(product);
    const std::scoped_lock lock(mutex);
    work[std::this_thread::get_id()] +=
        static_cast<double>(product.rows * product.inputs * product.outputs);
  };
  action();
  slot = kernel;
  double total = 0;
  for (const auto& [thread, own] : work) {
    total += own;
  }
  std::vector<double> shares;
  shares.reserve(work.size());
  for (const auto& [thread, own] : work) {
    shares.push_back(own / total);
  }
  return shares;
}

/// `run` has at least `networks` at a time, and returns its result.
template <class Run>
void expect_spread(int networks, Run run) {
  Tensor alone;
  {
    const ThreadCount one(1);
    alone = run();
  }
  for (const int threads : {4, 16, 64}) {
    const ThreadCount count(threads);
    const std::vector<double> shares = shares_of_work([&] { EXPECT_TRUE(run().equal(alone)); });
    // Each thread starts with a network of its own, however the system schedules them.
    EXPECT_GE(std::ssize(shares), std::min(threads, networks));
    testing::Test::RecordProperty(
        c10::str("threads_", threads),
        c10::str(shares.size(), " work; largest share ", std::ranges::max(shares)));
  }
}

TEST(Threads, ShareAStudyOfFewerNetworksWithTheSameBits) {
  torch::manual_seed(0);
  const Tensor x = torch::randn({4000, 20});
  const Tensor y = (x.select(1, 0) * x.select(1, 1) > 0).to(torch::kLong);
  expect_spread(40, [&] {
    const StudyResult result =
        study(x, y, {.losses = {"ce"}, .hidden = {{32}}, .repeats = 40, .epochs = 100});
    return torch::tensor(result.rows[0].training_loss_curve, torch::kDouble);
  });
}

TEST(Threads, ShareADefaultFitWithTheSameBits) {
  expect_spread(64,
                [] { return weights_of(*fit_mlp(thyroid().features, thyroid().labels).model); });
}

TEST(Threads, ThatHaveNoJobHelpWithThePartsOfAnother) {
  // No part ends until all run at once, which takes every thread.
  constexpr int kThreads = 4;
  const ThreadCount count(kThreads);
  std::latch all_idle(kThreads - 1);
  std::latch all_working(kThreads);
  std::mutex mutex;
  std::map<std::thread::id, int> idlers;
  std::atomic<int> sum = 0;
  const auto job = [&](std::int64_t /*number*/, std::int64_t /*thread*/) {
    all_idle.wait();
    cpu::share_out(kThreads, [&](std::int64_t part) {
      all_working.arrive_and_wait();
      sum += 1 << part;
    });
  };
  cpu::run_crew(1, kThreads, job, [&] {
    const std::scoped_lock lock(mutex);
    if (idlers[std::this_thread::get_id()]++ == 0 && idlers.size() < kThreads) {
      all_idle.count_down();
    }
  });
  EXPECT_EQ(sum, 0b1111);
}

}  // namespace
}  // namespace losskit::test
