// A user's formula that takes all that docs/custom-losses.md offers, with no `using`.
#pragma once
#include <losskit/custom_loss.h>

/// Huber's loss, the long way round.
struct EveryOperation {
  static constexpr std::string_view name = "every_operation";
  static constexpr auto family = losskit::formula::Family::residual;
  static constexpr std::array parameters{
      losskit::formula::Parameter{"c", losskit::formula::Domain::scale, 0.5}};

  template <class T>
  static losskit::formula::ResidualTerm<T> evaluate(const T& r, const T& c) {
    const auto near = ((r >= -c) & (r <= c)) | (r == 0);
    T one = exp(log(c)) / sqrt(c * c);
    one *= where(!(r != r), 1, 0);  // NOLINT(misc-redundant-expression)
    T far = abs(r);
    far -= log1p(expm1(0.5 * c));
    T half = 1;
    half /= 2;
    half += 0;
    const T slope = where(r > c, c, where(r < -c, -c, within(r, c)));
    return {where(near, half * r * r, c * far) * one, slope, c / at_least(abs(r), c)};
  }
};

LOSSKIT_REGISTER_LOSS(probe, EveryOperation);
