#include "study/work_queue.h"

#include "kernels/cpu/parallel.h"
#include "train/progress.h"

namespace losskit::studies {

using namespace std::chrono_literals;

void WorkQueue::run(std::int64_t count, std::int64_t threads, const std::function<void()>& worker) {
  count_ = count;
  taken_ = 0;
  done_after_run_ = done_ + count;
  cpu::parallel_for(count < threads ? 1 : threads, 1,
                    [&](std::int64_t, std::int64_t) { run_guarded(worker); });
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void WorkQueue::run_guarded(const std::function<void()>& worker) {
  try {
    worker();
    // The caller stays, so that the last long network can still be cancelled.
    while (on_progress_ && std::this_thread::get_id() == caller_ && done_ < done_after_run_ &&
           keep_going()) {
      std::this_thread::sleep_for(100us);
    }
  } catch (...) {
    const std::scoped_lock lock(failure_mutex_);
    failure_ = failure_ ? failure_ : std::current_exception();
    cancelled_ = true;
  }
}

std::optional<std::int64_t> WorkQueue::take() {
  const std::int64_t network = taken_++;
  return network < count_ && !cancelled_ ? std::optional(network) : std::nullopt;
}

bool WorkQueue::keep_going() {
  if (on_progress_ && std::this_thread::get_id() == caller_ && Clock::now() >= next_report_) {
    report();
  }
  return !cancelled_;
}

void WorkQueue::report() {
  if (on_progress_ && !cancelled_ && !on_progress_({done_, networks_})) {
    cancelled_ = true;
  }
  next_report_ = Clock::now() + train::kReportInterval;
}

}  // namespace losskit::studies
