// The two ways of laying a formula's Row (see formula/evaluate.h) over SIMD lanes.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd/vec.h"
#include "kernels/cpu/tile.h"

namespace losskit::cpu::LOSSKIT_ISA {

/// The first output with the highest score so far, per lane.
template <class T>
struct Leader {
  Vec<T> score = -formula::kInfinity;
  Vec<T> output = 0;

  void challenge(Vec<T> other_score, Vec<T> other_output) {
    const auto better = other_score > score;
    score = where(better, other_score, score);
    output = where(better, other_output, output);
  }
};

/// Each lane is a term of its own, and the outputs are visited one after another.
template <class T, bool kOneOutput>
class AcrossTerms {
 public:
  using Number = Vec<T>;

  AcrossTerms(const Tile<T>& tile, std::int64_t first, int count)
      : tile_(tile), first_(first), count_(count) {}

  [[nodiscard]] Number load(const T* per_term) const {
    return Number::load(per_term + first_, count_);
  }
  void store(T* per_term, Number x) const { x.store(per_term + first_, count_); }

  /// x in the lanes that hold a term, and 0 in the others.
  [[nodiscard]] Number once_per_term(Number x) const {
    return count_ == Number::kLanes ? x : where(Number::lane_numbers() < count_, x, 0);
  }

  [[nodiscard]] Number input() const { return load(tile_.input.data); }
  [[nodiscard]] Number target() const { return load(tile_.target.data); }

  void prefetch_upcoming() const {
    if constexpr (!kOneOutput) {
      for (const T* rows :
           {tile_.input.upcoming, tile_.target.upcoming, tile_.input_gradient.upcoming}) {
        for (std::int64_t k = 0; rows != nullptr && k < tile_.outputs; ++k) {
          __builtin_prefetch(rows + first_ * tile_.outputs + k * Number::kLanes);
        }
      }
    }
  }

  template <class Function>
  [[nodiscard]] Number sum(Function function) const {
    if constexpr (kOneOutput) {
      return function(input(), target(), 0);
    }
    // Two levels keep the rounding error of a long row small.
    Number total = 0;
    Number recent = 0;
    for_each_output([&](Number y, Number t, Number k, std::int64_t output) {
      recent = recent + function(y, t, k);
      if (output % kRun == kRun - 1) {
        total = total + recent;
        recent = 0;
      }
    });
    return total + recent;
  }

  template <class Function>
  [[nodiscard]] Number argmax(Function function) const {
    Leader<T> leader;
    for_each_output([&](Number y, Number t, Number k, std::int64_t) {
      leader.challenge(function(y, t, k), k);
    });
    return leader.output;
  }

  template <class Function>
  void fill(Plane<T> plane, Function function) const {
    for_each_output([&](Number y, Number t, Number k, std::int64_t output) {
      store(plane.data + output * plane.stride, function(y, t, k));
    });
  }

 private:
  static constexpr std::uint64_t kRun = 32;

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
  int count_;
};

/// One wide term: the lanes share out its outputs, and each holds the same per-term numbers.
template <class T>
class AlongOutputs {
 public:
  using Number = Vec<T>;

  AlongOutputs(const Tile<T>& tile, std::int64_t term) : tile_(tile), term_(term) {}

  [[nodiscard]] Number load(const T* per_term) const { return per_term[term_]; }
  void store(T* per_term, Number x) const { per_term[term_] = x.lanes[0]; }
  [[nodiscard]] Number once_per_term(Number x) const { return keep_first(1, x, 0); }

  template <class Function>
  [[nodiscard]] Number sum(Function function) const {
    Sum<T> total;
    for_each_output([&](Number y, Number t, Number k, std::int64_t, int count) {
      total.add(keep_first(count, function(y, t, k), 0));
    });
    return total.total();
  }

  template <class Function>
  [[nodiscard]] Number argmax(Function function) const {
    Leader<T> leader;
    for_each_output([&](Number y, Number t, Number k, std::int64_t, int count) {
      leader.challenge(keep_first(count, function(y, t, k), -formula::kInfinity), k);
    });
    const auto is_best = leader.score == lane_max(leader.score);
    return lane_min(where(is_best, leader.output, formula::kInfinity));
  }

  template <class Function>
  void fill(Plane<T> plane, Function function) const {
    for_each_output([&](Number y, Number t, Number k, std::int64_t first, int count) {
      function(y, t, k).store(start_of(plane) + first, count);
    });
  }

 private:
  static Number keep_first(int count, Number x, Number otherwise) {
    return count == Number::kLanes ? x : where(Number::lane_numbers() < count, x, otherwise);
  }

  [[nodiscard]] T* start_of(Plane<T> plane) const { return plane.data + term_ * plane.stride; }

  template <class Visit>
  void for_each_output(Visit visit) const {
    Number k = Number::lane_numbers();
    for_each_vector<T>(tile_.outputs, [&](std::int64_t first, int count) {
      visit(Number::load(start_of(tile_.input) + first, count),
            Number::load(start_of(tile_.target) + first, count), k, first, count);
      k = k + Number::kLanes;
    });
  }

  const Tile<T>& tile_;
  std::int64_t term_;
};

}  // namespace losskit::cpu::LOSSKIT_ISA
