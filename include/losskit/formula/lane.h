// The number type of a GPU thread, and of single values on the host.
#pragma once

#include <cmath>
#include <type_traits>

#include "losskit/formula/math.h"

namespace losskit::formula {

// NOLINTBEGIN(bugprone-macro-parentheses): a type and an operator take none
#define LOSSKIT_LANE_OPERATOR(Result, symbol)                         \
  friend LOSSKIT_HOST_DEVICE Result operator symbol(Lane a, Lane b) { \
    return Result{a.value symbol b.value};                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define LOSSKIT_LANE_FUNCTION(name) \
  friend LOSSKIT_HOST_DEVICE Lane name(Lane x) { return std::name(x.value); }

/// A float or a double that a formula's literals take the type of. A plain float would be promoted
/// to double by each of them, and a user's formula would not find `where` for it.
template <class T>
struct Lane {
  using Scalar = T;

  struct Mask {
    bool holds;

    friend LOSSKIT_HOST_DEVICE Mask operator!(Mask a) { return {!a.holds}; }
    friend LOSSKIT_HOST_DEVICE Mask operator&(Mask a, Mask b) { return {a.holds && b.holds}; }
    friend LOSSKIT_HOST_DEVICE Mask operator|(Mask a, Mask b) { return {a.holds || b.holds}; }
    friend LOSSKIT_HOST_DEVICE Lane where(Mask mask, Lane a, Lane b) {
      return mask.holds ? a.value : b.value;
    }
  };

  Lane() = default;
  template <class Other>
    requires std::is_arithmetic_v<Other>
  LOSSKIT_HOST_DEVICE Lane(Other x) : value(static_cast<T>(x)) {}  // NOLINT(*-explicit-constructor)

  friend LOSSKIT_HOST_DEVICE Lane operator-(Lane x) { return -x.value; }
  LOSSKIT_LANE_OPERATOR(Lane, +)
  LOSSKIT_LANE_OPERATOR(Lane, -)
  LOSSKIT_LANE_OPERATOR(Lane, *)
  LOSSKIT_LANE_OPERATOR(Lane, /)
  LOSSKIT_LANE_OPERATOR(Mask, <)
  LOSSKIT_LANE_OPERATOR(Mask, <=)
  LOSSKIT_LANE_OPERATOR(Mask, >)
  LOSSKIT_LANE_OPERATOR(Mask, >=)
  LOSSKIT_LANE_OPERATOR(Mask, ==)
  LOSSKIT_LANE_OPERATOR(Mask, !=)
  LOSSKIT_LANE_FUNCTION(abs)
  LOSSKIT_LANE_FUNCTION(sqrt)
  LOSSKIT_LANE_FUNCTION(exp)
  LOSSKIT_LANE_FUNCTION(expm1)
  LOSSKIT_LANE_FUNCTION(log)
  LOSSKIT_LANE_FUNCTION(log1p)
  friend LOSSKIT_HOST_DEVICE Lane full_like(Lane /*model*/, double x) { return x; }

  T value;
};

#undef LOSSKIT_LANE_OPERATOR
#undef LOSSKIT_LANE_FUNCTION

}  // namespace losskit::formula
