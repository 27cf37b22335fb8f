#include "kernels/cpu/crew.h"

#include <atomic>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/cpu/parallel.h"

namespace losskit::cpu {
namespace {

using Part = c10::function_ref<void(std::int64_t)>;

/// The parts that one thread's job has on offer. The owner takes them from the front and helpers
/// from the back, so that each tends to get the rows that it still has in its cache.
class alignas(64) Offer {
 public:
  void run(std::int64_t parts, Part part) {
    part_ = part;
    done_ = 0;
    unclaimed_ = {0, static_cast<std::int32_t>(parts)};
    while (work(/*from_front=*/true)) {
    }
    while (done_ < parts) {
      std::this_thread::yield();
    }
    TORCH_CHECK(!failed_.exchange(false), kWorkerFailed);
  }

  /// Does one part, if any is left.
  bool work(bool from_front) {
    Range range = unclaimed_;
    do {
      if (range.begin == range.end) {
        return false;
      }
    } while (!unclaimed_.compare_exchange_weak(
        range, from_front ? Range{range.begin + 1, range.end} : Range{range.begin, range.end - 1}));
    try {
      part_(from_front ? range.begin : range.end - 1);
    } catch (...) {
      failed_ = true;
    }
    ++done_;
    return true;
  }

 private:
  struct alignas(8) Range {
    std::int32_t begin, end;
  };

  std::atomic<Range> unclaimed_{};
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<bool> failed_ = false;
  Part part_;  // may be read only with a claim
};

struct Crew {
  std::vector<Offer> offers;  // one for each thread
  std::atomic<std::int64_t> next_job;
  std::atomic<std::int64_t> jobs_left;
  std::atomic<std::int64_t> helpers = 0;

  void help(std::size_t thread, c10::function_ref<void()> idle) {
    using namespace std::chrono_literals;
    constexpr int kTriesBeforeSleep = 2000;  // about a millisecond
    ++helpers;
    std::size_t owner = thread;
    for (int tries = 0; jobs_left > 0; ++tries) {
      for (std::size_t asked = 0; asked < offers.size(); ++asked) {
        if (offers[owner].work(/*from_front=*/false)) {
          tries = 0;
          break;
        }
        owner = (owner + 1) % offers.size();
      }
      idle();
      if (tries > kTriesBeforeSleep) {
        std::this_thread::sleep_for(100us);
      } else if (tries > 0) {
        std::this_thread::yield();
      }
    }
  }
};

struct Membership {
  Crew* crew = nullptr;
  std::int64_t thread = 0;
};

thread_local Membership membership;

}  // namespace

void run_crew(std::int64_t jobs, std::int64_t threads,
              c10::function_ref<void(std::int64_t, std::int64_t)> job,
              c10::function_ref<void()> idle) {
  Crew crew{.offers = std::vector<Offer>(threads), .next_job = threads, .jobs_left = jobs};
  // LibTorch may grant fewer threads than were asked for, and then each gets a longer range.
  parallel_for(threads, 1, [&](std::int64_t thread, std::int64_t end) {
    const Membership outer = std::exchange(membership, {&crew, thread});
    std::int64_t own = thread;
    const auto take = [&] { return own < end ? own++ : crew.next_job++; };
    for (std::int64_t number = take(); number < jobs; number = take()) {
      job(number, thread);
      --crew.jobs_left;
    }
    membership = outer;
    if (end - thread < threads) {
      crew.help(thread, idle);
    }
  });
}

void share_out(std::int64_t parts, Part part) {
  const auto in_turn = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t number = begin; number < end; ++number) {
      part(number);
    }
  };
  if (parts == 1 || membership.crew == nullptr) {
    parallel_for(parts, 1, in_turn);
  } else if (membership.crew->helpers == 0) {
    in_turn(0, parts);
  } else {
    membership.crew->offers[membership.thread].run(parts, part);
  }
}

}  // namespace losskit::cpu
