#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// +x at the first output, -x at the second, and 0 at the others. A NaN shows at all of them.
template <class T>
LOSSKIT_HOST_DEVICE T plus_at_minus_at(const T& x, const T& k, const T& first, const T& second) {
  return where((k == first) | is_nan(x), x, where(k == second, -x, 0));
}

/// function(y, t) at the first output, minus that at the second.
template <class Row, class T, class Function>
LOSSKIT_HOST_DEVICE T contrast(const Row& row, const T& first, const T& second, Function function) {
  return row.sum([&](const T& y, const T& t, const T& k) {
    return plus_at_minus_at<T>(function(y, t), k, first, second);
  });
}

/// The simple monotonic error, of the margin between the true class and its best rival.
///   term:   ½ d^γ, d = (y₁ - y₂) - (t₁ - t₂)
///   -∂/∂y:  ∓(γ/2) d^(γ-1)
///   source: Silva, Marques de Sá and Alexandre (2008), eq. 21 to 23, extended to more than two
///           outputs
///   gamma:  Even, from 2 to 1024.
///
/// The paper has two outputs. With more, output 1 is the one with the highest target and output 2
/// its highest-scoring rival, the first on a tie. A sum over all rivals would not be monotonic: for
/// t = (1, -1, -1) it prefers the wrong (0, 0.1, -1) to the right (1, 0.9, 0.9).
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

    const T d = contrast(row, lead, rival, [](const T& y, const T& t) { return y - t; });
    const T odd_power = integer_power(d, gamma - 1);
    const T slope = 0.5 * gamma * odd_power;
    return RowTerm{0.5 * odd_power * d, [=](const T&, const T&, const T& k) {
                     const T in_input = plus_at_minus_at(slope, k, lead, rival);
                     return Gradient<T>{in_input, -in_input};
                   }};
  }
};

}  // namespace losskit::formula
