#pragma once

#include <ATen/Parallel.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <utility>

#include "kernels/cpu/crew.h"
#include "train/setup.h"

namespace losskit::select {

/// Trains many networks on LibTorch's threads, and reports progress from the calling one.
class Jobs {
 public:
  /// It gets the count of what is finished, and cancels by returning false. It may be empty.
  using Listener = std::function<bool(std::int64_t)>;

  explicit Jobs(Listener listener) : listener_(std::move(listener)) {}

  /// Calls job(number, thread) for each number below `count`, until it is cancelled, and rethrows
  /// the first exception. Without `side_by_side` the jobs take turns on this thread, which leaves
  /// the other threads to LibTorch's ops.
  void run(std::int64_t count, bool side_by_side,
           const std::function<void(std::int64_t, std::int64_t)>& job) {
    const auto attempt = [&](auto action) {
      try {
        if (keep_going()) {
          action();
        }
      } catch (...) {
        if (!has_failed_.exchange(true)) {
          failure_ = std::current_exception();
        }
        cancelled_ = true;
      }
    };
    cpu::run_crew(
        count, side_by_side && count > 0 ? threads : 1,
        [&](std::int64_t number, std::int64_t thread) { attempt([&] { job(number, thread); }); },
        [&] { attempt([] {}); });
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

  void finish(std::int64_t count) { finished_ += count; }

  /// A job asks this often. On the calling thread it also reports, when that is due.
  bool keep_going() {
    if (listener_ && std::this_thread::get_id() == caller_ && Clock::now() >= next_report_) {
      report();
    }
    return !cancelled_;
  }

  void report() {
    if (listener_ && !cancelled_ && !listener_(finished_)) {
      cancelled_ = true;
    }
    next_report_ = Clock::now() + train::kReportInterval;
  }

  const std::int64_t threads = at::get_num_threads();

 private:
  using Clock = std::chrono::steady_clock;

  Listener listener_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_report_;
  std::atomic<std::int64_t> finished_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace losskit::select
