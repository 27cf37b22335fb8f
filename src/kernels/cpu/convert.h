// Copies between a strided array of any real type and a dense buffer of float or double.
#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>

namespace losskit::cpu {

enum class Direction : std::uint8_t { to_buffer, from_buffer };

/// A matrix within an array. In the buffer it lies row after row.
struct Block {
  void* array;
  c10::ScalarType type;
  std::int64_t offset;
  std::int64_t columns;
  std::int64_t column_stride = 1;
  std::int64_t rows = 1;
  std::int64_t row_stride = 0;
  std::int64_t pitch = 0;  // between rows in the buffer, if that is more than `columns`
};

bool is_convertible(c10::ScalarType type);

template <class T>
void convert(const Block& block, T* buffer, Direction direction);

}  // namespace losskit::cpu
