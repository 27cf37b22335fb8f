// Several vectors as one number. A formula is a long chain of dependent instructions, and the
// processor cannot look far enough ahead to overlap one vector's chain with the next. Applying each
// step to all parts of a bundle interleaves the chains.
#pragma once

#include <type_traits>

#include "kernels/cpu/simd/vec.h"
#include "losskit/formula/math.h"

namespace losskit::cpu::LOSSKIT_ISA {

template <class Half>
struct Pair;

template <class Half>
struct PairMask {
  typename Half::Condition low, high;

  friend Pair<Half> where(PairMask mask, Pair<Half> a, Pair<Half> b) {
    return {where(mask.low, a.low, b.low), where(mask.high, a.high, b.high)};
  }
  friend PairMask operator!(PairMask a) { return {!a.low, !a.high}; }
  friend PairMask operator&(PairMask a, PairMask b) { return {a.low & b.low, a.high & b.high}; }
  friend PairMask operator|(PairMask a, PairMask b) { return {a.low | b.low, a.high | b.high}; }
};

template <class Half>
struct Pair {
  using Scalar = typename Half::Scalar;
  using Condition = PairMask<Half>;
  static constexpr int kLanes = 2 * Half::kLanes;
  static constexpr int kParts = 2 * Half::kParts;

  Half low, high;

  Pair() = default;
  Pair(Half first, Half second) : low(first), high(second) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Pair(Number value) : low(value), high(value) {}  // NOLINT(*-explicit-constructor)

  /// Part i is make(i).
  template <class Make>
  static Pair from_parts(Make make, int first = 0) {
    return {Half::from_parts(make, first), Half::from_parts(make, first + Half::kParts)};
  }

  /// Calls visit(part, i).
  template <class Visit>
  void for_each_part(Visit visit, int first = 0) const {
    low.for_each_part(visit, first);
    high.for_each_part(visit, first + Half::kParts);
  }

  template <class Change>
  [[nodiscard]] Pair map_parts(Change change) const {
    return {low.map_parts(change), high.map_parts(change)};
  }

  /// One vector from all the parts.
  template <class Combine>
  [[nodiscard]] Vec<Scalar> fold_parts(Combine combine) const {
    return combine(low.fold_parts(combine), high.fold_parts(combine));
  }

  friend Pair operator-(Pair a) { return {-a.low, -a.high}; }
  friend Pair operator+(Pair a, Pair b) { return {a.low + b.low, a.high + b.high}; }
  friend Pair operator-(Pair a, Pair b) { return {a.low - b.low, a.high - b.high}; }
  friend Pair operator*(Pair a, Pair b) { return {a.low * b.low, a.high * b.high}; }
  friend Pair operator/(Pair a, Pair b) { return {a.low / b.low, a.high / b.high}; }
  friend Condition operator==(Pair a, Pair b) { return {a.low == b.low, a.high == b.high}; }
  friend Condition operator!=(Pair a, Pair b) { return {a.low != b.low, a.high != b.high}; }
  friend Condition operator<(Pair a, Pair b) { return {a.low < b.low, a.high < b.high}; }
  friend Condition operator>(Pair a, Pair b) { return {a.low > b.low, a.high > b.high}; }
  friend Condition operator<=(Pair a, Pair b) { return {a.low <= b.low, a.high <= b.high}; }
  friend Condition operator>=(Pair a, Pair b) { return {a.low >= b.low, a.high >= b.high}; }

  friend Pair full_like(Pair /*model*/, Pair value) { return value; }
  friend Pair abs(Pair a) { return {abs(a.low), abs(a.high)}; }
  friend Pair magnitude(Pair a) { return abs(a); }
  friend Pair with_sign_of(Pair a, Pair size) {
    return {with_sign_of(a.low, size.low), with_sign_of(a.high, size.high)};
  }
  friend Pair sqrt(Pair a) { return {sqrt(a.low), sqrt(a.high)}; }

  template <class Limit>
  friend Pair at_most(const Pair& x, const Limit& limit) {
    return {at_most(x.low, Pair(limit).low), at_most(x.high, Pair(limit).high)};
  }
  template <class Limit>
  friend Pair at_least(const Pair& x, const Limit& limit) {
    return {at_least(x.low, Pair(limit).low), at_least(x.high, Pair(limit).high)};
  }
};

/// As many parts as the registers can hold: AVX-512 has 32 of them, and the others 16.
template <class T>
using Bundle = std::conditional_t<kVectorBytes == 64, Pair<Pair<Vec<T>>>, Pair<Vec<T>>>;

/// The first `count` elements of a bundle's worth of consecutive memory.
template <class T>
class Stretch {
 public:
  explicit Stretch(int count) : count_(count) {}

  [[nodiscard]] int count() const { return count_; }

  /// 0, 1, 2, ...
  static Bundle<T> lane_numbers() {
    return Bundle<T>::from_parts([](int i) { return Part::lane_numbers() + i * Part::kLanes; });
  }

  /// Lanes beyond the count are 0.
  [[nodiscard]] Bundle<T> load(const T* from) const {
    if (is_whole()) {
      return Bundle<T>::from_parts([&](int i) { return Part::load(from + i * Part::kLanes); });
    }
    return Bundle<T>::from_parts([&](int i) { return Part::load_some(from + start(i), count(i)); });
  }

  void store(T* to, Bundle<T> x) const {
    if (is_whole()) {
      x.for_each_part([&](Part part, int i) { part.store(to + i * Part::kLanes); });
    } else {
      x.for_each_part([&](Part part, int i) { part.store_some(to + start(i), count(i)); });
    }
  }

  [[nodiscard]] Bundle<T> keep(Bundle<T> x, Bundle<T> otherwise) const {
    return is_whole() ? x : where(lane_numbers() < count_, x, otherwise);
  }

 private:
  using Part = Vec<T>;

  [[nodiscard]] bool is_whole() const { return count_ == Bundle<T>::kLanes; }
  // An empty part stays within the array: even a masked access beyond it can be slow.
  [[nodiscard]] int start(int part) const { return count(part) > 0 ? part * Part::kLanes : 0; }
  [[nodiscard]] int count(int part) const {
    const int left = count_ - part * Part::kLanes;
    return left < 0 ? 0 : left < Part::kLanes ? left : Part::kLanes;
  }

  int count_;
};

template <class Number>
auto sum_of_parts(const Number& x) {
  return x.fold_parts([](auto a, auto b) { return a + b; });
}

}  // namespace losskit::cpu::LOSSKIT_ISA
