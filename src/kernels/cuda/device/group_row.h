// The Row of a sample that a group of threads shares.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "kernels/activations.h"
#include "kernels/cuda/device/memory.h"
#include "kernels/cuda/device/reduce.h"
#include "losskit/formula/lane.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {

/// A thread's share of a stretch of a sample.
template <class T>
struct Held {
  std::array<Pack<T>, kHeldPacks> input, target;
};

/// Where a sample lies, and how its logits and label become an input and a target.
template <class T>
struct Sample {
  std::int64_t input_start = 0;
  std::int64_t target_start = 0;
  T label_column = 0;
  /// Linear while a softmax's two numbers are being found.
  Output output = Output::linear;
  T largest_logit = 0;
  T inverse_normaliser = 1;
};

template <class T>
LOSSKIT_DEVICE void activate(Held<T>& held, const Sample<T>& sample) {
  const auto replace = [&](auto function) {
    LOSSKIT_UNROLL
    for (int i = 0; i < kHeldPacks * kPack; ++i) {
      T& x = held.input[i / kPack].at[i % kPack];
      x = function(Lane<T>(x)).value;
    }
  };
  if (sample.output == Output::softmax) {
    replace([&](Lane<T> z) { return exp(z - sample.largest_logit) * sample.inverse_normaliser; });
  } else if (sample.output == Output::sigmoid) {
    replace([](Lane<T> z) { return sigmoid_unit(z).value; });
  } else if (sample.output == Output::tanh) {
    replace([](Lane<T> z) { return precise_tanh(z); });
  }
}

/// The usual samples are short.
template <bool kUsual>
using Column = std::conditional_t<kUsual, int, std::int64_t>;

/// Calls visit(pack, first column, count of columns) for a thread's packs in the stretch from
/// `start`. Neighbouring threads have neighbouring packs.
template <class Index, class Visit>
LOSSKIT_DEVICE void for_each_pack(const LossLaunch& launch, Index start, Visit visit) {
  const auto columns = static_cast<Index>(launch.shape.columns);
  LOSSKIT_UNROLL
  for (int p = 0; p < kHeldPacks; ++p) {
    const Index column = start + kPack * (p * launch.group + (thread_index() & (launch.group - 1)));
    if (column < columns) {
      visit(p, column, count_columns(column, columns));
    }
  }
}

template <class T, bool kUsual>
LOSSKIT_DEVICE Held<T> load_stretch(const LossLaunch& launch, const Sample<T>& sample,
                                    Column<kUsual> start) {
  using Memory = Access<T, kUsual>;
  Held<T> held{};
  for_each_pack(launch, start, [&](int p, Column<kUsual> column, int count) {
    const auto from = [&](const Array& array, std::int64_t row_start) {
      return Memory::fetch(array, row_start + column * Memory::stride(array), count);
    };
    held.input[p] = from(launch.input, sample.input_start);
    if (!launch.from_labels) {
      held.target[p] = from(launch.target, sample.target_start);
    }
  });
  for_each_pack(launch, start, [&](int p, Column<kUsual> column, int count) {
    held.input[p] = Memory::decode(launch.input, held.input[p], count);
    if (launch.from_labels) {
      LOSSKIT_UNROLL
      for (int i = 0; i < kPack; ++i) {
        const bool hot = static_cast<T>(column) + i == sample.label_column;
        held.target[p].at[i] = static_cast<T>(hot ? launch.coding.on : launch.coding.off);
      }
    } else {
      held.target[p] = Memory::decode(launch.target, held.target[p], count);
    }
  });
  return held;
}

template <class T>
LOSSKIT_DEVICE_CALL Held<T> load_and_activate(const LossLaunch& launch, Sample<T> sample,
                                              std::int64_t start) {
  Held<T> held = load_stretch<T, false>(launch, sample, start);
  activate(held, sample);
  return held;
}

/// A sample that fits the group's registers is read once. A wider one is read again in each pass,
/// stretch by stretch. Every thread of the block must make the same calls.
template <class T, bool kUsual>
class GroupRow {
 public:
  using Memory = Access<T, kUsual>;
  using Number = Lane<T>;
  using Index = Column<kUsual>;

  LOSSKIT_DEVICE GroupRow(const LossLaunch& launch, std::int64_t row)
      : launch_(launch),
        sample_{Memory::row_start(launch.input, launch.shape, row),
                Memory::row_start(launch.target, launch.shape, row)} {
    if (launch.from_labels) {
      // A single output stands for class 1.
      sample_.label_column =
          load_one<T>(launch.target.data, launch.target.type, sample_.target_start) -
          (launch.shape.columns == 1 ? 1 : 0);
    }
    if (is_held()) {
      held_ = kUsual ? load_stretch<T, true>(launch, sample_, 0)
                     : load_and_activate(launch, sample_, 0);
    }
    if (launch.coding.output == Output::softmax) {
      const Number largest = max([](Number z, Number, Number) { return z; });
      const Number normaliser = sum([&](Number z, Number, Number) { return exp(z - largest); });
      sample_.largest_logit = largest.value;
      sample_.inverse_normaliser = 1 / normaliser.value;
    }
    sample_.output = launch.coding.output;
    if (is_held()) {
      activate(held_, sample_);
    }
  }

  template <class Function>
  [[nodiscard]] LOSSKIT_DEVICE Number sum(Function function) const {
    std::conditional_t<kUsual, T, double> total = 0;
    for_each_stretch([&](Index start) {
      Number part = 0;
      for_each_output(start,
                      [&](Number y, Number t, Number k) { part = part + function(y, t, k); });
      total += part.value;
    });
    return sum_over(launch_.group, static_cast<T>(total));
  }

  template <class Function>
  [[nodiscard]] LOSSKIT_DEVICE Number max(Function function) const {
    Number largest = -formula::kInfinity;
    const auto larger = [](Number a, Number b) { return formula::at_least(a, b); };
    visit([&](Number y, Number t, Number k) { largest = larger(largest, function(y, t, k)); });
    return reduce(largest, launch_.group, larger);
  }

  template <class Function>
  [[nodiscard]] LOSSKIT_DEVICE Number argmax(Function function) const {
    Leader<T> own;
    visit([&](Number y, Number t, Number k) { own.challenge({function(y, t, k).value, k.value}); });
    const auto better = [](Leader<T> a, Leader<T> b) {
      a.challenge(b);
      return a;
    };
    return reduce(own, launch_.group, better).output;
  }

  /// For each of this thread's outputs.
  template <class Visit>
  LOSSKIT_DEVICE void visit(Visit function) const {
    for_each_stretch([&](Index start) { for_each_output(start, function); });
  }

  template <class Function>
  LOSSKIT_DEVICE void fill(const Array& array, std::int64_t row, Function function) const {
    const std::int64_t first = Memory::row_start(array, launch_.shape, row);
    for_each_stretch([&](Index start) {
      for_each_pack(launch_, start, [&](int p, Index column, int count) {
        Pack<T> results;
        LOSSKIT_UNROLL
        for (int i = 0; i < kPack; ++i) {
          results.at[i] = apply(function, p, i, column).value;
        }
        Memory::store(array, first + column * Memory::stride(array), count, results);
      });
    });
  }

 private:
  [[nodiscard]] LOSSKIT_DEVICE int stretch() const { return launch_.group * kHeldPacks * kPack; }
  [[nodiscard]] LOSSKIT_DEVICE bool is_held() const {
    return kUsual || launch_.shape.columns <= stretch();
  }

  template <class Visit>
  LOSSKIT_DEVICE void for_each_stretch(Visit visit) const {
    if constexpr (kUsual) {
      visit(0);
    } else {
      LOSSKIT_KEEP_LOOP
      for (Index start = 0; start < launch_.shape.columns; start += stretch()) {
        if (!is_held()) {
          held_ = load_and_activate(launch_, sample_, start);
        }
        visit(start);
      }
    }
  }

  template <class Visit>
  LOSSKIT_DEVICE void for_each_output(Index start, Visit visit) const {
    for_each_pack(launch_, start, [&](int p, Index column, int count) {
      LOSSKIT_UNROLL
      for (int i = 0; i < kPack; ++i) {
        if (i < count) {
          apply(visit, p, i, column);
        }
      }
    });
  }

  template <class Function>
  LOSSKIT_DEVICE auto apply(Function& function, int p, int i, Index column) const {
    return function(Number(held_.input[p].at[i]), Number(held_.target[p].at[i]),
                    Number(column) + i);
  }

  const LossLaunch& launch_;
  Sample<T> sample_;
  mutable Held<T> held_;
};

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
