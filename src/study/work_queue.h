#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "losskit/study.h"

namespace losskit::studies {

/// Hands a study's networks to LibTorch's threads, and reports progress from the calling one.
class WorkQueue {
 public:
  using Callback = std::function<bool(const StudyProgress&)>;

  WorkQueue(std::int64_t networks, const Callback& on_progress)
      : networks_(networks), on_progress_(on_progress) {}

  /// Runs `worker` once on each of up to `threads` threads, which take `count` networks among them.
  /// With fewer networks than threads it runs here alone, so that each network can have the threads
  /// for its rows. Rethrows the first exception.
  void run(std::int64_t count, std::int64_t threads, const std::function<void()>& worker);

  /// Unless the study has been cancelled.
  void report();

  // For workers:
  std::optional<std::int64_t> take();
  void finish(std::int64_t networks) { done_ += networks; }
  bool keep_going();

 private:
  using Clock = std::chrono::steady_clock;

  void run_guarded(const std::function<void()>& worker);

  std::int64_t networks_;
  std::int64_t count_ = 0;  // in the current run
  std::int64_t done_after_run_ = 0;
  const Callback& on_progress_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_report_;
  std::atomic<std::int64_t> taken_ = 0;
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

}  // namespace losskit::studies
