#include "kernels/cpu/convert.h"

#include <algorithm>
#include <type_traits>

#include "kernels/cpu/tile.h"

namespace losskit::cpu {
namespace {

using c10::ScalarType;

std::int64_t pitch_of(const Block& block) { return std::max(block.pitch, block.columns); }

template <class Visit>
bool visit_type(ScalarType type, Visit visit) {
  const auto as = [&]<class Stored>(Stored* tag) {
    visit(tag);
    return true;
  };
  switch (type) {
    case ScalarType::Float:
      return as(static_cast<float*>(nullptr));
    case ScalarType::Double:
      return as(static_cast<double*>(nullptr));
    case ScalarType::Half:
      return as(static_cast<c10::Half*>(nullptr));
    case ScalarType::BFloat16:
      return as(static_cast<c10::BFloat16*>(nullptr));
    case ScalarType::Bool:
    case ScalarType::Byte:
      return as(static_cast<std::uint8_t*>(nullptr));
    case ScalarType::Char:
      return as(static_cast<std::int8_t*>(nullptr));
    case ScalarType::Short:
      return as(static_cast<std::int16_t*>(nullptr));
    case ScalarType::Int:
      return as(static_cast<std::int32_t*>(nullptr));
    case ScalarType::Long:
      return as(static_cast<std::int64_t*>(nullptr));
    default:
      return false;
  }
}

template <class T, class Stored>
void read(const Block& block, const Stored* __restrict from, T* __restrict to) {
  // Short rows are what broadcasting and slicing leave of a classifier's outputs. Unrolled, they
  // cost no loop overhead.
  const std::int64_t pitch = pitch_of(block);
  const auto read_rows = [&](auto columns, auto stride) {
    for (std::int64_t row = 0; row < block.rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse)
        to[row * pitch + column] = static_cast<T>(from[row * block.row_stride + column * stride]);
      }
    }
  };
  const auto with_stride = [&](auto stride) {
    switch (block.columns) {
      case 2:
        return read_rows(std::integral_constant<int, 2>{}, stride);
      case 3:
        return read_rows(std::integral_constant<int, 3>{}, stride);
      case 4:
        return read_rows(std::integral_constant<int, 4>{}, stride);
      default:
        return read_rows(block.columns, stride);
    }
  };
  if (block.column_stride == 0) {
    with_stride(std::integral_constant<int, 0>{});
  } else if (block.column_stride == 1) {
    with_stride(std::integral_constant<int, 1>{});
  } else {
    read_rows(block.columns, block.column_stride);
  }
}

template <class T, class Stored>
void write(const Block& block, const T* from, Stored* to) {
  for (std::int64_t row = 0; row < block.rows; ++row) {
    for (std::int64_t column = 0; column < block.columns; ++column) {
      to[row * block.row_stride + column * block.column_stride] =
          static_cast<Stored>(from[row * pitch_of(block) + column]);
    }
  }
}

void convert_halves(const Block& block, float* buffer, Direction direction) {
  const HalfConverter& converter =
      block.type == ScalarType::Half ? kernels().float16 : kernels().bfloat16;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    auto* halves = static_cast<std::uint16_t*>(block.array) + block.offset + row * block.row_stride;
    float* floats = buffer + row * pitch_of(block);
    if (direction == Direction::to_buffer) {
      converter.widen(halves, floats, block.columns);
    } else {
      converter.narrow(floats, halves, block.columns);
    }
  }
}

}  // namespace

bool is_convertible(ScalarType type) {
  return visit_type(type, [](auto* /*tag*/) {});
}

template <class T>
void convert(const Block& block, T* buffer, Direction direction) {
  if constexpr (std::is_same_v<T, float>) {
    constexpr std::int64_t kShortestVectorRun = 8;
    if (c10::isReducedFloatingType(block.type) && block.column_stride == 1 &&
        block.columns >= kShortestVectorRun) {
      convert_halves(block, buffer, direction);
      return;
    }
  }
  constexpr std::int64_t kSmallestTransposed = 5;
  if (block.type == c10::CppTypeToScalarType<T>::value && block.row_stride == 1 &&
      block.column_stride > 1 && std::min(block.rows, block.columns) >= kSmallestTransposed) {
    const auto transpose = kernels().of<T>().transpose;
    T* array = static_cast<T*>(block.array) + block.offset;
    if (direction == Direction::to_buffer) {
      transpose(array, block.column_stride, buffer, pitch_of(block), block.rows, block.columns);
    } else {
      transpose(buffer, pitch_of(block), array, block.column_stride, block.columns, block.rows);
    }
    return;
  }
  visit_type(block.type, [&]<class Stored>(Stored* /*tag*/) {
    Stored* array = static_cast<Stored*>(block.array) + block.offset;
    if (direction == Direction::to_buffer) {
      read(block, array, buffer);
    } else if constexpr (!std::is_integral_v<Stored>) {
      write(block, buffer, array);
    }
  });
}

template void convert(const Block&, float*, Direction);
template void convert(const Block&, double*, Direction);

}  // namespace losskit::cpu
