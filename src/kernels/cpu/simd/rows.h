// The ways of laying a formula's Row (see formula/evaluate.h) over the lanes of a Bundle.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "kernels/cpu/simd/bundle.h"
#include "kernels/cpu/simd/vec.h"
#include "kernels/cpu/tile.h"

namespace losskit::cpu::LOSSKIT_ISA {

/// The first output with the highest score so far, per lane.
template <class Number>
struct Leader {
  Number score = -formula::kInfinity;
  Number output = 0;

  void challenge(Number other_score, Number other_output) {
    const auto better = other_score > score;
    score = where(better, other_score, score);
    output = where(better, other_output, output);
  }
};

/// Sums in runs of this many additions, and then sums the runs, to keep the rounding error small.
inline constexpr std::int64_t kSumRun = 32;

/// Each lane is a term of its own, and the outputs are visited one after another.
template <class T, bool kOneOutput>
class AcrossTerms {
 public:
  using Number = Bundle<T>;

  AcrossTerms(const Tile<T>& tile, std::int64_t first, int count)
      : tile_(tile), first_(first), terms_(count) {}

  [[nodiscard]] Number load(const T* per_term) const { return terms_.load(per_term + first_); }
  void store(T* per_term, Number x) const { terms_.store(per_term + first_, x); }

  /// x in the lanes that hold a term, and 0 in the others.
  [[nodiscard]] Number once_per_term(Number x) const { return terms_.keep(x, 0); }

  [[nodiscard]] Number input() const { return load(tile_.input.data); }
  [[nodiscard]] Number target() const { return load(tile_.target.data); }

  void prefetch_upcoming() const {
    constexpr std::int64_t kLine = 64 / sizeof(T);
    if constexpr (kOneOutput) {
      if (tile_.prefetch_distance == 0) {
        return;
      }
      for (const T* data :
           std::initializer_list<const T*>{tile_.input.data, tile_.target.data, tile_.upstream,
                                           tile_.values, tile_.input_gradient.data}) {
        for (std::int64_t k = 0; data != nullptr && k < Number::kLanes; k += kLine) {
          __builtin_prefetch(data + first_ + tile_.prefetch_distance + k);
        }
      }
    } else {
      for (const T* rows :
           {tile_.input.upcoming, tile_.target.upcoming, tile_.input_gradient.upcoming}) {
        for (std::int64_t k = 0; rows != nullptr && k < tile_.outputs * terms_.count();
             k += kLine) {
          __builtin_prefetch(rows + first_ * tile_.outputs + k);
        }
      }
    }
  }

  template <class Function>
  [[nodiscard]] Number sum(Function function) const {
    if constexpr (kOneOutput) {
      return function(input(), target(), 0);
    }
    Number total = 0;
    Number recent = 0;
    for_each_output([&](Number y, Number t, Number k, std::int64_t output) {
      recent = recent + function(y, t, k);
      if ((output + 1) % kSumRun == 0) {
        total = total + recent;
        recent = 0;
      }
    });
    return total + recent;
  }

  template <class Function>
  [[nodiscard]] Number max(Function function) const {
    return lead(function).score;
  }

  template <class Function>
  [[nodiscard]] Number argmax(Function function) const {
    return lead(function).output;
  }

  template <class Function>
  void fill(Plane<T> plane, Function function) const {
    for_each_output([&](Number y, Number t, Number k, std::int64_t output) {
      store(plane.data + output * plane.stride, function(y, t, k));
    });
  }

 private:
  template <class Function>
  [[nodiscard]] Leader<Number> lead(Function function) const {
    Leader<Number> leader;
    for_each_output([&](Number y, Number t, Number k, std::int64_t) {
      leader.challenge(function(y, t, k), k);
    });
    return leader;
  }

  template <class Visit>
  void for_each_output(Visit visit) const {
    Number k = 0;
    for (std::int64_t output = 0; output < (kOneOutput ? 1 : tile_.outputs); ++output) {
      visit(load(tile_.input.data + output * tile_.input.stride),
            load(tile_.target.data + output * tile_.target.stride), k, output);
      k = k + 1;
    }
  }

  const Tile<T>& tile_;
  std::int64_t first_;
  Stretch<T> terms_;
};

/// The whole bundle is one long term: its lanes share out the outputs.
template <class T>
class OneTerm {
 public:
  using Number = Bundle<T>;
  static constexpr int kTerms = 1;

  OneTerm(std::int64_t first, std::int64_t /*terms*/) : term_(first) {}

  [[nodiscard]] std::int64_t term(int /*part*/) const { return term_; }
  [[nodiscard]] static bool is_counted(int part) { return part == 0; }
  static Number lane_numbers() { return Stretch<T>::lane_numbers(); }

  [[nodiscard]] Number load(Plane<T> plane, std::int64_t first, int count) const {
    return Stretch<T>(count).load(plane.data + term_ * plane.stride + first);
  }
  void store(Plane<T> plane, std::int64_t first, int count, Number x) const {
    Stretch<T>(count).store(plane.data + term_ * plane.stride + first, x);
  }

  /// Leaves in every part the combination of those that belong to its term.
  static Number join_parts(Number x, auto combine) {
    return Number::from_parts([joined = x.fold_parts(combine)](int) { return joined; });
  }

 private:
  std::int64_t term_;
};

/// Each part of the bundle is a term, whose outputs its lanes share out. Parts beyond the tile's
/// end repeat its last term.
template <class T>
class TermPerPart {
 public:
  using Number = Bundle<T>;
  static constexpr int kTerms = Number::kParts;

  TermPerPart(std::int64_t first, std::int64_t terms) : first_(first), terms_(terms) {}

  [[nodiscard]] std::int64_t term(int part) const {
    return is_counted(part) ? first_ + part : terms_ - 1;
  }
  [[nodiscard]] bool is_counted(int part) const { return first_ + part < terms_; }
  static Number lane_numbers() {
    return Number::from_parts([](int) { return Vec<T>::lane_numbers(); });
  }

  [[nodiscard]] Number load(Plane<T> plane, std::int64_t first, int count) const {
    return Number::from_parts(
        [&](int i) { return Vec<T>::load(plane.data + term(i) * plane.stride + first, count); });
  }
  void store(Plane<T> plane, std::int64_t first, int count, Number x) const {
    x.for_each_part([&](Vec<T> part, int i) {
      part.store(plane.data + term(i) * plane.stride + first, count);
    });
  }

  static Number join_parts(Number x, auto /*combine*/) { return x; }

 private:
  std::int64_t first_;
  std::int64_t terms_;
};

/// Lanes run along the outputs of OneTerm or of a TermPerPart. All lanes of a term hold the same
/// per-term numbers.
template <class T, class Terms>
class AlongOutputs {
 public:
  using Number = Bundle<T>;

  AlongOutputs(const Tile<T>& tile, std::int64_t first) : tile_(tile), terms_(first, tile.terms) {}

  [[nodiscard]] Number load(const T* per_term) const {
    return Number::from_parts([&](int i) { return Part(per_term[terms_.term(i)]); });
  }

  void store(T* per_term, Number x) const {
    x.for_each_part([&](Part part, int i) { per_term[terms_.term(i)] = part.lanes[0]; });
  }

  [[nodiscard]] Number once_per_term(Number x) const {
    const auto places = [&](int i) { return Part::lane_numbers() + !terms_.is_counted(i); };
    return where(Number::from_parts(places) == 0, x, 0);
  }

  template <class Function>
  [[nodiscard]] Number sum(Function function) const {
    const auto sum_between = [&](std::int64_t begin, std::int64_t end) {
      Number run = 0;
      for_each_output(begin, end, [&](Number y, Number t, Number k, std::int64_t, int count) {
        run = run + keep_first(count, function(y, t, k), 0);
      });
      return run;
    };
    if constexpr (Terms::kTerms > 1) {
      return sum_between(0, tile_.outputs).map_parts([](Part part) { return lane_sum(part); });
    } else {
      constexpr std::int64_t kRunLength = kSumRun * kStep;
      Sum<T> total;
      for (std::int64_t start = 0; start < tile_.outputs; start += kRunLength) {
        const std::int64_t end = start + kRunLength;
        total.add(sum_of_parts(sum_between(start, end < tile_.outputs ? end : tile_.outputs)));
      }
      return total.total();
    }
  }

  template <class Function>
  [[nodiscard]] Number max(Function function) const {
    return highest(lead(function).score);
  }

  template <class Function>
  [[nodiscard]] Number argmax(Function function) const {
    const Leader<Number> leader = lead(function);
    const auto is_best = leader.score == highest(leader.score);
    return -highest(where(is_best, -leader.output, -formula::kInfinity));
  }

  template <class Function>
  void fill(Plane<T> plane, Function function) const {
    for_each_output(0, tile_.outputs,
                    [&](Number y, Number t, Number k, std::int64_t first, int count) {
                      terms_.store(plane, first, count, function(y, t, k));
                    });
  }

 private:
  using Part = Vec<T>;
  static constexpr int kStep = Number::kLanes / Terms::kTerms;

  static Number highest(Number x) {
    return Terms::join_parts(x, [](Part a, Part b) { return where(a > b, a, b); })
        .map_parts([](Part part) { return lane_max(part); });
  }
  static Number keep_first(int count, Number x, Number otherwise) {
    return count == kStep ? x : where(Terms::lane_numbers() < count, x, otherwise);
  }

  template <class Function>
  [[nodiscard]] Leader<Number> lead(Function function) const {
    Leader<Number> leader;
    for_each_output(0, tile_.outputs, [&](Number y, Number t, Number k, std::int64_t, int count) {
      leader.challenge(keep_first(count, function(y, t, k), -formula::kInfinity), k);
    });
    return leader;
  }

  template <class Visit>
  void for_each_output(std::int64_t first, std::int64_t end, Visit visit) const {
    Number k = Terms::lane_numbers() + first;
    const auto step = [&](int count) {
      visit(terms_.load(tile_.input, first, count), terms_.load(tile_.target, first, count), k,
            first, count);
    };
    for (; first + kStep <= end; first += kStep) {
      step(kStep);
      k = k + kStep;
    }
    if (first < end) {
      step(static_cast<int>(end - first));
    }
  }

  const Tile<T>& tile_;
  Terms terms_;
};

}  // namespace losskit::cpu::LOSSKIT_ISA
