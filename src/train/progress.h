#pragma once

#include <chrono>
#include <cmath>
#include <functional>

#include "losskit/fit.h"

namespace losskit::train {

inline constexpr std::chrono::milliseconds kReportInterval{50};

/// The options with their progress mapped into a part of the whole.
inline FitOptions for_part(FitOptions options, double from, double to) {
  if (options.on_progress) {
    options.on_progress = [whole = options.on_progress, from, to](double fraction) {
      whole(std::lerp(from, to, fraction));
    };
  }
  return options;
}

/// Passes the fraction done on to a listener, if there is one, but not too often.
class Progress {
 public:
  explicit Progress(const std::function<void(double)>& listener) : listener_(listener) {}

  void update(double fraction) {
    if (listener_ && Clock::now() >= next_report_) {
      listener_(fraction);
      next_report_ = Clock::now() + kReportInterval;
    }
  }

  void finish() const {
    if (listener_) {
      listener_(1);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  const std::function<void(double)>& listener_;
  Clock::time_point next_report_ = Clock::now() + kReportInterval;
};

}  // namespace losskit::train
