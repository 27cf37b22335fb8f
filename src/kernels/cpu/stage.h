// Presents one operand to the tile kernels: in place where its type and layout allow, and
// otherwise through a buffer that stays in the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/convert.h"
#include "kernels/problem.h"

namespace losskit::cpu {

struct TermRange {
  std::int64_t first;
  std::int64_t count;
};

/// In elements. A tile that ends with a long run needs no copy; short runs are packed together.
inline constexpr std::int64_t kLongRun = 256;
inline constexpr std::int64_t kLongestCrossedRun = 2048;
inline constexpr std::int64_t kFewestCrossedRuns = 8;

/// How a problem is cut into tiles. `sizes` has at least two dimensions.
struct Tiling {
  Extents sizes;
  std::int64_t terms_per_tile;
  bool along_outputs;

  /// Terms that differ only in the last index form a run.
  [[nodiscard]] std::int64_t run_length() const { return sizes.back(); }
  [[nodiscard]] std::int64_t left_in_run(std::int64_t term) const {
    return term < run_length() ? run_length() - term : run_length() - term % run_length();
  }

  /// Whether the operand's neighbours in memory lie in successive runs, as when it is transposed
  /// and the input is not. Read one run at a time, each cache line would be fetched many times.
  [[nodiscard]] bool crosses(const Operand& operand) const {
    const auto outer = sizes.size() - 2;
    return run_length() >= kLongRun && run_length() <= kLongestCrossedRun &&
           sizes[outer] >= kFewestCrossedRuns && operand.strides[outer] == 1 &&
           operand.strides.back() > 1;
  }
};

template <class T>
class Stage {
 public:
  /// `width` is the number of elements that the operand has per term.
  Stage(const Operand& operand, const Tiling& tiling, std::int64_t width)
      : operand_(operand), tiling_(tiling), width_(width) {}

  Plane<T> read(TermRange range) {
    if (operand_.data != nullptr && width_ == 1 && tiling_.crosses(operand_) && is_one_run(range)) {
      return {from_panel(range.first)};
    }
    const Plane<T> plane = locate(range);
    transfer(range, Direction::to_buffer);
    return plane;
  }

  [[nodiscard]] bool serves_runs_in_place() const {
    return operand_.data == nullptr ||
           (operand_.type == kType &&
            (by_rows() ? operand_.output_stride : operand_.strides.back()) == 1);
  }

  /// The one number that is broadcast over the range, or else 0.
  [[nodiscard]] T shared_number(TermRange range) const {
    T number = 0;
    if (operand_.data != nullptr && operand_.strides.back() == 0 && is_one_run(range)) {
      convert(Block{operand_.data, operand_.type, offset_of(range.first), 1}, &number,
              Direction::to_buffer);
    }
    return number;
  }

  /// Where the kernel is to write; `flush` then completes the write.
  Plane<T> locate(TermRange range) {
    if (operand_.data == nullptr) {
      return {};
    }
    buffered_ = !serves_runs_in_place() || !is_evenly_spaced(range);
    if (!buffered_) {
      return {array() + offset_of(range.first),
              by_rows() ? operand_.strides.back() : operand_.output_stride};
    }
    planes_.reserve(tiling_.terms_per_tile * width_);
    Plane<T> plane = buffer();
    if (is_transposed() && is_dense({range.first, 2 * range.count})) {
      plane.upcoming = array() + offset_of(range.first + range.count);
    }
    return plane;
  }

  void flush(TermRange range) { transfer(range, Direction::from_buffer); }

 private:
  static constexpr c10::ScalarType kType = c10::CppTypeToScalarType<T>::value;

  [[nodiscard]] bool by_rows() const { return tiling_.along_outputs && width_ != 1; }
  [[nodiscard]] T* array() const { return static_cast<T*>(operand_.data); }
  [[nodiscard]] Plane<T> buffer() const {
    return {planes_.data(), by_rows() ? width_ : tiling_.terms_per_tile};
  }
  [[nodiscard]] bool is_one_run(TermRange range) const {
    return range.count <= tiling_.left_in_run(range.first);
  }

  /// Runs may follow on in this operand although they do not in another, such as a weight per row.
  [[nodiscard]] bool is_evenly_spaced(TermRange range) const {
    const auto outer = tiling_.sizes.size() - 2;
    const std::int64_t sheet = tiling_.sizes[outer] * tiling_.run_length();
    return is_one_run(range) ||
           (operand_.strides[outer] == tiling_.run_length() * operand_.strides.back() &&
            range.first % sheet + range.count <= sheet);
  }

  /// Transposes several runs at once, and serves the tiles within them from that copy.
  T* from_panel(std::int64_t term) {
    constexpr std::int64_t kPanelRuns = 32;
    const std::int64_t run = tiling_.run_length();
    const std::int64_t runs = tiling_.sizes[tiling_.sizes.size() - 2];
    // An odd number of cache lines, or the runs would compete for the same sets of the cache.
    const std::int64_t pitch = round_up(run, 2 * kRowMultiple) + kRowMultiple;
    const std::int64_t index = term / run % runs;
    const std::int64_t first = (term / run - index % kPanelRuns) * run;
    if (std::exchange(panel_first_, first) != first) {
      convert(Block{operand_.data, operand_.type, offset_of(first), run, operand_.strides.back(),
                    std::min(kPanelRuns, runs - index + index % kPanelRuns), 1, pitch},
              rows_.reserve(kPanelRuns * pitch), Direction::to_buffer);
    }
    return rows_.data() + index % kPanelRuns * pitch + term % run;
  }

  [[nodiscard]] bool is_transposed() const {
    return width_ > 1 && width_ <= kWidestNarrowRow && operand_.output_stride == 1;
  }
  [[nodiscard]] bool is_dense(TermRange range) const {
    return operand_.type == kType && is_evenly_spaced(range) && operand_.strides.back() == width_;
  }

  [[nodiscard]] std::int64_t offset_of(std::int64_t term) const {
    std::int64_t offset = 0;
    for (auto d = tiling_.sizes.size(); d-- > 0;) {
      if (term < tiling_.sizes[d]) {
        return offset + term * operand_.strides[d];
      }
      offset += term % tiling_.sizes[d] * operand_.strides[d];
      term /= tiling_.sizes[d];
    }
    return offset;
  }

  void transfer(TermRange range, Direction direction) {
    if (!buffered_) {
      return;
    }
    if (by_rows()) {
      transfer_rows(range, planes_.data(), direction);
    } else if (is_transposed()) {
      transfer_narrow_rows(range, direction);
    } else if (is_evenly_spaced(range)) {
      convert(
          Block{operand_.data, operand_.type, offset_of(range.first), range.count,
                operand_.strides.back(), width_, operand_.output_stride, tiling_.terms_per_tile},
          planes_.data(), direction);
    } else {
      for (std::int64_t output = 0; output < width_; ++output) {
        transfer_plane(range, output, direction);
      }
    }
  }

  void transfer_narrow_rows(TermRange range, Direction direction) {
    const RowTransposer<T>& transposer = kernels().of<T>().transposers[width_ - 1];
    const bool dense = is_dense(range);
    T* rows =
        dense ? array() + offset_of(range.first) : rows_.reserve(tiling_.terms_per_tile * width_);
    if (direction == Direction::from_buffer) {
      transposer.to_rows(rows, buffer(), range.count);
    }
    if (!dense) {
      transfer_rows(range, rows, direction);
    }
    if (direction == Direction::to_buffer) {
      transposer.to_planes(rows, buffer(), range.count);
    }
  }

  /// Each term's outputs lie side by side in `rows`.
  void transfer_rows(TermRange range, T* rows, Direction direction) const {
    const std::int64_t term_stride = operand_.strides.back();
    const bool adjoining = operand_.output_stride == 1 && term_stride == width_;
    for (std::int64_t done = 0; done < range.count;) {
      const std::int64_t term = range.first + done;
      const std::int64_t count = std::min(range.count - done, tiling_.left_in_run(term));
      convert(
          Block{operand_.data, operand_.type, offset_of(term), adjoining ? count * width_ : width_,
                operand_.output_stride, adjoining ? 1 : count, term_stride},
          rows + done * width_, direction);
      done += count;
    }
  }

  /// One output of every term, in as few blocks as the last two dimensions allow.
  void transfer_plane(TermRange range, std::int64_t output, Direction direction) const {
    const std::int64_t run = tiling_.run_length();
    const auto outer = tiling_.sizes.size() - 2;
    T* plane = planes_.data() + output * tiling_.terms_per_tile;
    for (std::int64_t done = 0; done < range.count;) {
      const std::int64_t term = range.first + done;
      const std::int64_t left = range.count - done;
      const std::int64_t columns = std::min(left, tiling_.left_in_run(term));
      const std::int64_t runs_left = tiling_.sizes[outer] - term / run % tiling_.sizes[outer];
      const std::int64_t rows = columns == run ? std::min(left / run, runs_left) : 1;
      convert(Block{operand_.data, operand_.type, offset_of(term) + output * operand_.output_stride,
                    columns, operand_.strides.back(), rows, operand_.strides[outer]},
              plane + done, direction);
      done += rows * columns;
    }
  }

  const Operand& operand_;
  const Tiling& tiling_;
  std::int64_t width_;
  bool buffered_ = false;
  std::int64_t panel_first_ = -1;
  AlignedBuffer<T> planes_;
  AlignedBuffer<T> rows_;
};

}  // namespace losskit::cpu
