#pragma once
#include <losskit/custom_loss.h>

namespace lf = losskit::formula;

/// With q = 1/√(1 + (r/c)²):   ρ = c²(1 - q)     ψ = r q³     ω = q³
struct SoftCap {
  static constexpr std::string_view name = "soft_cap";
  static constexpr lf::Family family = lf::Family::residual;
  static constexpr std::array parameters{lf::Parameter{"c", lf::Domain::scale, 2}};

  template <class T>
  static lf::ResidualTerm<T> evaluate(const T& r, const T& c) {
    const T q = 1 / sqrt(1 + r * r / (c * c));
    return {c * c * (1 - q), r * q * q * q, q * q * q};
  }
};

LOSSKIT_REGISTER_LOSS(mine, SoftCap);
