#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/simd/rows.h"

namespace losskit::cpu::LOSSKIT_ISA {

/// The Row of a function of the squared norm, for rows of middling width. Lanes run along the
/// outputs for the sums and the gradient, but across terms for the formula, which would otherwise
/// take a whole vector for each term.
template <class T>
class NormsOfRows {
 public:
  using Number = Bundle<T>;

  NormsOfRows(const Tile<T>& tile, std::int64_t first, int count)
      : tile_(tile), first_(first), terms_(count) {}

  [[nodiscard]] Number load(const T* per_term) const { return terms_.load(per_term + first_); }
  void store(T* per_term, Number x) const { terms_.store(per_term + first_, x); }
  [[nodiscard]] Number once_per_term(Number x) const { return terms_.keep(x, 0); }

  template <class Function>
  [[nodiscard]] Number sum(Function function) const {
    std::array<T, Number::kLanes> sums;
    for (int i = 0; i < terms_.count(); i += Number::kParts) {
      some_rows(i).sum(function).for_each_part(
          [&](Vec<T> part, int place) { sums[i + place] = part.lanes[0]; });
    }
    return terms_.load(sums.data());
  }

  /// A gradient is proportional to y - t, so that at y - t = 1 gives each term's factor.
  template <class Function>
  void fill(Plane<T> plane, Function function) const {
    std::array<T, Number::kLanes> factors;
    Stretch<T>(Number::kLanes).store(factors.data(), function(Number(1), Number(0), Number(0)));
    const int last = terms_.count() - 1;
    for (int i = 0; i <= last; i += Number::kParts) {
      const Number factor = Number::from_parts(
          [&](int place) { return Vec<T>(factors[i + place < last ? i + place : last]); });
      some_rows(i).fill(plane, [&](Number y, Number t, Number) {
        return formula::influence_of<Number>(factor, y - t);
      });
    }
  }

 private:
  [[nodiscard]] AlongOutputs<T, TermPerPart<T>> some_rows(int from) const {
    return {tile_, first_ + from};
  }

  const Tile<T>& tile_;
  std::int64_t first_;
  Stretch<T> terms_;
};

}  // namespace losskit::cpu::LOSSKIT_ISA
