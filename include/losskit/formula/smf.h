#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// The simple monotonic error. Silva et al., eq. 21 to 23.
///   term = ½ d^γ,  d = (y₁ - y₂) - (t₁ - t₂)     ∂/∂y₁ = -∂/∂y₂ = (γ/2) d^(γ-1)
/// The paper has two outputs. With more, output 1 is the one with the highest target and output 2
/// its highest-scoring rival, the first on a tie. A sum over all rivals would not be monotonic:
/// for t = (1, -1, -1) it prefers the wrong (0, 0.1, -1) to the right (1, 0.9, 0.9).
struct Smf {
  static constexpr std::string_view name = "smf";
  static constexpr Family family = Family::row;
  static constexpr std::array parameters{Parameter{"gamma", Domain::even, 2}};
  static constexpr std::int64_t fewest_outputs = 2;
  static constexpr std::int64_t most_outputs = 1 << 24;  // a float counts no further

  template <class Row, class T = typename Row::Number>
  LOSSKIT_HOST_DEVICE static auto evaluate(const Row& row, int gamma) {
    const T lead = row.argmax([](const T&, const T& t, const T&) { return t; });
    const T best_other = row.argmax(
        [&](const T& y, const T&, const T& k) { return where(k == lead, -kInfinity, y); });
    const T rival = where(best_other == lead, 1, best_other);  // when every rival is -∞

    // +x at the lead and -x at the rival. A NaN at any other output must not be hidden.
    const auto contrast = [lead, rival](const T& x, const T& k) {
      return where((k == lead) | is_nan(x), x, where(k == rival, -x, 0));
    };
    const T d = row.sum([&](const T& y, const T& t, const T& k) { return contrast(y - t, k); });
    const T odd_power = integer_power(d, gamma - 1);
    const T slope = 0.5 * gamma * odd_power;
    return RowTerm{0.5 * odd_power * d, [contrast, slope](const T&, const T&, const T& k) {
                     const T in_input = contrast(slope, k);
                     return Gradient<T>{in_input, -in_input};
                   }};
  }
};

}  // namespace losskit::formula
