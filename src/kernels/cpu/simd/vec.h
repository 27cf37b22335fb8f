// A SIMD number on the vector extensions of GCC and Clang, which map it to SSE2, AVX2, AVX-512 or
// NEON. Everything under simd/ is built once per instruction set, in the namespace LOSSKIT_ISA, so
// that the linker cannot mix the builds. Intrinsics appear here, in elementary.h and in half.h.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "losskit/formula/math.h"

namespace losskit::cpu::LOSSKIT_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T, int kLanes>
struct NativeOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias
  typedef T Type __attribute__((vector_size(kLanes * sizeof(T))));
};

template <class T, int kLanes = kVectorBytes / sizeof(T)>
using Native = typename NativeOf<T, kLanes>::Type;

template <class T>
using IntegerLike = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

#if defined(__AVX512F__)
inline Native<float> minimum(Native<float> a, Native<float> b) {
  return _mm512_maskz_min_ps(0xffff, a, b);
}
inline Native<float> maximum(Native<float> a, Native<float> b) {
  return _mm512_maskz_max_ps(0xffff, a, b);
}
inline Native<float> square_root(Native<float> a) { return _mm512_maskz_sqrt_ps(0xffff, a); }
inline Native<double> minimum(Native<double> a, Native<double> b) {
  return _mm512_maskz_min_pd(0xff, a, b);
}
inline Native<double> maximum(Native<double> a, Native<double> b) {
  return _mm512_maskz_max_pd(0xff, a, b);
}
inline Native<double> square_root(Native<double> a) { return _mm512_maskz_sqrt_pd(0xff, a); }
#elif defined(__AVX2__)
inline Native<float> minimum(Native<float> a, Native<float> b) { return _mm256_min_ps(a, b); }
inline Native<float> maximum(Native<float> a, Native<float> b) { return _mm256_max_ps(a, b); }
inline Native<float> square_root(Native<float> a) { return _mm256_sqrt_ps(a); }
inline Native<double> minimum(Native<double> a, Native<double> b) { return _mm256_min_pd(a, b); }
inline Native<double> maximum(Native<double> a, Native<double> b) { return _mm256_max_pd(a, b); }
inline Native<double> square_root(Native<double> a) { return _mm256_sqrt_pd(a); }
#elif defined(__SSE2__)
inline Native<float> square_root(Native<float> a) { return _mm_sqrt_ps(a); }
inline Native<double> square_root(Native<double> a) { return _mm_sqrt_pd(a); }
#else
template <class Lanes>
Lanes square_root(Lanes a) {
  for (std::size_t lane = 0; lane < sizeof(a) / sizeof(a[0]); ++lane) {
    a[lane] = __builtin_sqrt(a[lane]);
  }
  return a;
}
#endif

template <class T, class = formula::WithHelpers>
struct Vec;

template <class T>
struct Mask {
  Native<IntegerLike<T>> lanes;

  friend Vec<T> where(Mask mask, Vec<T> a, Vec<T> b) { return mask.lanes ? a.lanes : b.lanes; }
  friend Mask operator!(Mask a) { return {~a.lanes}; }
  friend Mask operator&(Mask a, Mask b) { return {a.lanes & b.lanes}; }
  friend Mask operator|(Mask a, Mask b) { return {a.lanes | b.lanes}; }
};

template <class T, class>
struct Vec {
  using Scalar = T;
  using Bits = Native<std::make_unsigned_t<IntegerLike<T>>>;
  using Condition = Mask<T>;
  static constexpr int kLanes = kVectorBytes / sizeof(T);
  static constexpr int kParts = 1;

  Native<T> lanes;

  Vec() = default;
  // NOLINTBEGIN(*-explicit-constructor): formulas mix vectors with literals
  Vec(Native<T> native) : lanes(native) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Vec(Number value) : lanes(static_cast<T>(value) - Native<T>{}) {}
  // NOLINTEND(*-explicit-constructor)

  // As a Pair (see bundle.h) with one part.
  static Vec from_parts(auto make, int first = 0) { return make(first); }
  void for_each_part(auto visit, int first = 0) const { visit(*this, first); }
  [[nodiscard]] Vec map_parts(auto change) const { return change(*this); }
  [[nodiscard]] Vec fold_parts(auto /*combine*/) const { return *this; }

  static Vec from_bits(Bits bits) { return __builtin_bit_cast(Native<T>, bits); }
  [[nodiscard]] Bits bits() const { return __builtin_bit_cast(Bits, lanes); }

  /// 0, 1, 2, ...
  static Vec lane_numbers() {
    return []<int... I>(std::integer_sequence<int, I...>) {
      return Native<T>{static_cast<T>(I)...};
    }(std::make_integer_sequence<int, kLanes>{});
  }

  static Vec load(const T* from) {
    Native<T> native;
    std::memcpy(&native, from, sizeof(native));
    return native;
  }

  void store(T* to) const { std::memcpy(to, &lanes, sizeof(lanes)); }

  /// Touches only `count` elements; the other lanes are 0.
  static Vec load(const T* from, int count) {
    return count == kLanes ? load(from) : load_some(from, count);
  }
  void store(T* to, int count) const { count == kLanes ? store(to) : store_some(to, count); }

  /// The same, without the branch for a whole vector.
  static Vec load_some(const T* from, int count) {
#if defined(__AVX512F__)
    return from_bits(__builtin_bit_cast(Bits, _mm512_maskz_loadu_epi32(first_words(count), from)));
#elif defined(__AVX2__)
    const auto* words = reinterpret_cast<const int*>(from);
    return from_bits(__builtin_bit_cast(Bits, _mm256_maskload_epi32(words, first_words(count))));
#else
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return Native<T>{(I < count ? from[I] : T{0})...};
    }(std::make_integer_sequence<int, kLanes>{});
#endif
  }

  void store_some(T* to, int count) const {
#if defined(__AVX512F__)
    _mm512_mask_storeu_epi32(to, first_words(count), __builtin_bit_cast(__m512i, lanes));
#elif defined(__AVX2__)
    _mm256_maskstore_epi32(reinterpret_cast<int*>(to), first_words(count),
                           __builtin_bit_cast(__m256i, lanes));
#else
    [&]<int... I>(std::integer_sequence<int, I...>) {
      ((I < count ? void(to[I] = lanes[I]) : void()), ...);
    }(std::make_integer_sequence<int, kLanes>{});
#endif
  }

  friend Vec operator-(Vec a) { return -a.lanes; }
  friend Vec operator+(Vec a, Vec b) { return a.lanes + b.lanes; }
  friend Vec operator-(Vec a, Vec b) { return a.lanes - b.lanes; }
  friend Vec operator*(Vec a, Vec b) { return a.lanes * b.lanes; }
  friend Vec operator/(Vec a, Vec b) { return a.lanes / b.lanes; }
  friend Mask<T> operator==(Vec a, Vec b) { return {a.lanes == b.lanes}; }
  friend Mask<T> operator!=(Vec a, Vec b) { return {a.lanes != b.lanes}; }
  friend Mask<T> operator<(Vec a, Vec b) { return {a.lanes < b.lanes}; }
  friend Mask<T> operator>(Vec a, Vec b) { return {a.lanes > b.lanes}; }
  friend Mask<T> operator<=(Vec a, Vec b) { return {a.lanes <= b.lanes}; }
  friend Mask<T> operator>=(Vec a, Vec b) { return {a.lanes >= b.lanes}; }

  friend Vec full_like(Vec /*model*/, Vec value) { return value; }
  friend Vec abs(Vec a) { return from_bits(a.bits() & ~Vec(-0.0).bits()); }
  friend Vec magnitude(Vec a) { return abs(a); }
  friend Vec with_sign_of(Vec a, Vec size) {
    return from_bits(size.bits() | (a.bits() & Vec(-0.0).bits()));
  }
  friend Vec sqrt(Vec a) { return square_root(a.lanes); }

#ifdef __AVX2__
  // These overload formula/math.h's with one instruction, which also keeps a NaN in x.
  template <class Limit>
  friend Vec at_most(const Vec& x, const Limit& limit) {
    return minimum(Vec(limit).lanes, x.lanes);
  }
  template <class Limit>
  friend Vec at_least(const Vec& x, const Limit& limit) {
    return maximum(Vec(limit).lanes, x.lanes);
  }
#endif

 private:
#if defined(__AVX512F__)
  static __mmask16 first_words(int count) {
    return static_cast<__mmask16>((1U << (count * sizeof(T) / 4)) - 1);
  }
#elif defined(__AVX2__)
  static __m256i first_words(int count) {
    return __builtin_bit_cast(__m256i, (lane_numbers() < count).lanes);
  }
#endif
};

/// Lane i of the result is lane `Pick::lane(i)` of a and b laid end to end.
template <class Pick, class T>
Vec<T> shuffle(Vec<T> a, Vec<T> b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Native<T>(__builtin_shufflevector(a.lanes, b.lanes, Pick::lane(I)...));
  }(std::make_integer_sequence<int, Vec<T>::kLanes>{});
}

template <int kDistance>
struct SwapLanes {
  static constexpr int lane(int i) { return i ^ kDistance; }
};

/// Combines all lanes, and leaves the result in each.
template <class T, class Combine, int kDistance = Vec<T>::kLanes / 2>
Vec<T> fold_lanes(Vec<T> x, Combine combine) {
  if constexpr (kDistance == 0) {
    return x;
  } else {
    return fold_lanes<T, Combine, kDistance / 2>(combine(x, shuffle<SwapLanes<kDistance>>(x, x)),
                                                 combine);
  }
}

template <class T>
Vec<T> lane_sum(Vec<T> x) {
  return fold_lanes(x, [](Vec<T> a, Vec<T> b) { return a + b; });
}

template <class T>
Vec<T> lane_max(Vec<T> x) {
  return fold_lanes(x, [](Vec<T> a, Vec<T> b) { return where(a > b, a, b); });
}

template <class T>
Vec<T> lane_min(Vec<T> x) {
  return -lane_max(-x);
}

/// A sum whose error does not grow with its length: floats move into doubles every 16 additions.
template <class T>
class Sum {
 public:
  void add(Vec<T> x) {
    recent_ = recent_ + x;
    if (sizeof(T) < sizeof(double) && ++pending_ == kRun) {
      flush();
    }
  }

  double total() {
    flush();
    return lane_sum(settled_).lanes[0];
  }

 private:
  static constexpr int kRun = 16;

  void flush() {
    if constexpr (std::is_same_v<T, double>) {
      settled_ = settled_ + recent_;
    } else {
      constexpr int kHalf = Vec<T>::kLanes / 2;
      const Native<T> folded = (recent_ + shuffle<SwapLanes<kHalf>>(recent_, recent_)).lanes;
      [&]<int... I>(std::integer_sequence<int, I...>) {
        const Native<T, kHalf> half = __builtin_shufflevector(folded, folded, I...);
        settled_ = settled_ + __builtin_convertvector(half, Native<double>);
      }(std::make_integer_sequence<int, kHalf>{});
    }
    recent_ = 0;
    pending_ = 0;
  }

  Vec<T> recent_ = 0;
  Vec<double> settled_ = 0;
  int pending_ = 0;
};

/// Calls visit(first, count) for each vector of a range; only the last may be partial.
template <class T, class Visit>
void for_each_vector(std::int64_t size, Visit visit) {
  constexpr int kLanes = Vec<T>::kLanes;
  std::int64_t first = 0;
  for (; first + kLanes <= size; first += kLanes) {
    visit(first, kLanes);
  }
  if (first < size) {
    visit(first, static_cast<int>(size - first));
  }
}

}  // namespace losskit::cpu::LOSSKIT_ISA
