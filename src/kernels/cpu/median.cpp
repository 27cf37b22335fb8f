#include "kernels/cpu/median.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

namespace losskit::cpu {
namespace {

/// The mean of the values at two ranks, which are equal or adjacent.
template <class T>
double middle(std::span<T> values, std::size_t lower, std::size_t upper) {
  std::ranges::nth_element(values, values.begin() + upper);
  const T below = lower == upper ? values[upper] : std::ranges::max(values.first(upper));
  return below == values[upper] ? below : std::midpoint<double>(below, values[upper]);
}

}  // namespace

template <class T>
double median(std::span<T> values) {
  constexpr std::size_t kSample = 2048;
  constexpr std::size_t kMargin = 100;  // over four standard deviations of a sample's middle rank
  const std::size_t lower = (values.size() - 1) / 2;
  const std::size_t upper = values.size() / 2;
  if (values.size() < 8 * kSample) {
    return middle(values, lower, upper);
  }
  // Selection mispredicts a branch at every other value. So a sample brackets the median, and a
  // pass without branches keeps the tenth of the values that lie within the bracket.
  std::vector<T> kept(kSample);
  for (std::size_t i = 0; i < kSample; ++i) {
    constexpr std::uint64_t kGoldenStep =
        0x9e3779b97f4a7c15;  // falls in with no period of the data
    kept[i] = values[(i * kGoldenStep >> 11) % values.size()];
  }
  const auto low = static_cast<T>(middle<T>(kept, kSample / 2 - kMargin, kSample / 2 - kMargin));
  const auto high = static_cast<T>(middle<T>(kept, kSample / 2 + kMargin, kSample / 2 + kMargin));
  kept.resize(values.size() / 4);
  std::size_t below = 0;
  std::size_t count = 0;
  for (std::size_t i = 0; i < values.size() && count < kept.size(); ++i) {
    kept[count] = values[i];
    count += static_cast<int>(values[i] >= low) & static_cast<int>(values[i] <= high);
    below += values[i] < low ? 1 : 0;
  }
  const bool bracketed = count < kept.size() && below <= lower && upper < below + count;
  return bracketed ? middle(std::span(kept).first(count), lower - below, upper - below)
                   : middle(values, lower, upper);
}

template <class T>
double robust_scale(std::span<T> values, bool centred) {
  if (std::ranges::any_of(values, [](T x) { return std::isnan(x); })) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  if (values.empty()) {
    return 1;
  }
  const double centre = centred ? median(values) : 0;
  if (!std::isfinite(centre)) {
    return HUGE_VAL;
  }
  for (T& x : values) {
    x = static_cast<T>(std::abs(x - centre));
  }
  return scale_from_deviations(median(values), [&] {
    return std::accumulate(values.begin(), values.end(), 0.0) / std::ssize(values);
  });
}

template double median(std::span<float>);
template double median(std::span<double>);
template double robust_scale(std::span<float>, bool);
template double robust_scale(std::span<double>, bool);

}  // namespace losskit::cpu
