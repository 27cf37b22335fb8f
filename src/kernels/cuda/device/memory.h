// Moves packs between arrays of any type and layout and a thread's registers.
#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/cuda/device/platform.h"
#include "kernels/cuda/launches.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {

using c10::ScalarType;

template <class T>
struct alignas(kPack * sizeof(T)) Pack {
  std::array<T, kPack> at;
};

template <class T>
inline constexpr ScalarType kTypeOf =
    std::is_same_v<T, float> ? ScalarType::Float : ScalarType::Double;

LOSSKIT_DEVICE_CALL std::int64_t uneven_row_start(const Array& array, const Shape& shape,
                                                  std::int64_t row) {
  std::int64_t start = 0;
  for (int d = 0; d + 1 < shape.row_dims; ++d) {
    const std::int64_t outer = row / shape.sizes[d];
    start += (row - outer * shape.sizes[d]) * array.strides[d];
    row = outer;
  }
  return start + row * array.strides[shape.row_dims - 1];
}

/// The columns of the pack that starts at `column`: none if that lies past the end.
template <class Index>
LOSSKIT_DEVICE int count_columns(Index column, Index columns) {
  const Index left = columns - column;
  return left >= kPack ? kPack : static_cast<int>(left > 0 ? left : 0);
}

/// Calls `visit` with the data as a pointer to its own type, which must be a floating one.
template <class Visit>
LOSSKIT_DEVICE auto visit_floating(void* data, ScalarType type, Visit visit) {
  switch (type) {
    case ScalarType::Float:
      return visit(static_cast<float*>(data));
    case ScalarType::BFloat16:
      return visit(static_cast<c10::BFloat16*>(data));
    case ScalarType::Half:
      return visit(static_cast<c10::Half*>(data));
    default:
      return visit(static_cast<double*>(data));
  }
}

/// The rest of the pack is 0.
template <class T, class Stored>
LOSSKIT_DEVICE Pack<T> gather(const Stored* first, std::int64_t stride, int count) {
  Pack<Stored> stored{};
  LOSSKIT_UNROLL
  for (int i = 0; i < kPack; ++i) {
    if (i < count) {
      stored.at[i] = first[i * stride];
    }
  }
  Pack<T> pack;
  LOSSKIT_UNROLL
  for (int i = 0; i < kPack; ++i) {
    pack.at[i] = static_cast<T>(stored.at[i]);
  }
  return pack;
}

template <class Visit>
LOSSKIT_DEVICE auto visit_real(const void* data, ScalarType type, Visit visit) {
  switch (type) {
    case ScalarType::Long:
      return visit(static_cast<const std::int64_t*>(data));
    case ScalarType::Int:
      return visit(static_cast<const std::int32_t*>(data));
    case ScalarType::Short:
      return visit(static_cast<const std::int16_t*>(data));
    case ScalarType::Char:
      return visit(static_cast<const std::int8_t*>(data));
    case ScalarType::Bool:
    case ScalarType::Byte:
      return visit(static_cast<const std::uint8_t*>(data));
    default:
      return visit_floating(const_cast<void*>(data), type, visit);
  }
}

template <class T>
LOSSKIT_DEVICE T load_one(const void* data, ScalarType type, std::int64_t place) {
  return visit_real(data, type, [&](const auto* typed) { return static_cast<T>(typed[place]); });
}

template <class T>
LOSSKIT_DEVICE void store_one(const Array& array, std::int64_t place, T x) {
  visit_floating(array.data, array.type,
                 [&]<class Stored>(Stored* typed) { typed[place] = static_cast<Stored>(x); });
}

LOSSKIT_DEVICE double load(const Parameter& parameter) {
  return parameter.data == nullptr ? parameter.value
                                   : load_one<double>(parameter.data, parameter.type, 0);
}

template <class T>
LOSSKIT_DEVICE_CALL Pack<T> gather_any(const void* data, ScalarType type, std::int64_t first,
                                       std::int64_t stride, int count) {
  return visit_real(data, type,
                    [&](const auto* typed) { return gather<T>(typed + first, stride, count); });
}

template <class Stored, class T>
LOSSKIT_DEVICE void scatter(Stored* first, std::int64_t stride, int count, const Pack<T>& pack) {
  LOSSKIT_UNROLL
  for (int i = 0; i < kPack; ++i) {
    if (i < count) {
      first[i * stride] = static_cast<Stored>(pack.at[i]);
    }
  }
}

template <class T>
LOSSKIT_DEVICE_CALL void scatter_any(void* data, ScalarType type, std::int64_t first,
                                     std::int64_t stride, int count, Pack<T> pack) {
  visit_floating(data, type, [&](auto* typed) { scatter(typed + first, stride, count, pack); });
}

/// A kernel for the usual launches (see LossLaunch::is_usual) leaves out all that they do not need.
/// It then makes no calls, and takes fewer registers.
template <class T, bool kUsual>
struct Access {
  /// For an operand that the usual launches lack.
  LOSSKIT_DEVICE static bool has_unusual(const Array& array) {
    return !kUsual && array.data != nullptr;
  }

  LOSSKIT_DEVICE static std::int64_t row_start(const Array& array, const Shape& shape,
                                               std::int64_t row) {
    return kUsual || array.evenly_spaced ? row * array.strides[0]
                                         : uneven_row_start(array, shape, row);
  }

  LOSSKIT_DEVICE static std::int64_t stride(const Array& array) {
    return kUsual ? 1 : array.column_stride;
  }

  /// Starts to load a pack, which `decode` completes. Fetch every operand before decoding any, so
  /// that the loads overlap. `first` counts elements from the array's start.
  LOSSKIT_DEVICE static Pack<T> fetch(const Array& array, std::int64_t first, int count) {
    if (holds_halves(array)) {
      const std::uint16_t* start = static_cast<const std::uint16_t*>(array.data) + first;
      Pack<std::uint32_t> words{};
      if (is_whole(array, count)) {
        const std::uint64_t halves = *as_vector<const std::uint64_t>(start);
        memcpy(&words, &halves, sizeof(halves));
      } else {
        words = gather<std::uint32_t>(start, stride(array), count);
      }
      Pack<T> bits{};
      memcpy(&bits, &words, sizeof(words));
      return bits;
    }
    if (kUsual || array.type == kTypeOf<T>) {
      const T* start = static_cast<const T*>(array.data) + first;
      return is_whole(array, count) ? *as_vector<const Pack<T>>(start)
                                    : gather<T>(start, stride(array), count);
    }
    return gather_any<T>(array.data, array.type, first, stride(array), count);
  }

  LOSSKIT_DEVICE static Pack<T> decode(const Array& array, const Pack<T>& fetched, int count) {
    if (!holds_halves(array)) {
      return fetched;
    }
    Pack<std::uint32_t> words;
    memcpy(&words, &fetched, sizeof(words));
    if (is_whole(array, count)) {
      words = {{words.at[0], words.at[0] >> 16, words.at[1], words.at[1] >> 16}};
    }
    return array.type == ScalarType::Half ? widen<c10::Half>(words) : widen<c10::BFloat16>(words);
  }

  LOSSKIT_DEVICE static void store(const Array& array, std::int64_t first, int count,
                                   const Pack<T>& pack) {
    const auto store_as = [&]<class Stored>(Stored* data) {
      if (!is_whole(array, count)) {
        scatter(data + first, stride(array), count, pack);
      } else if constexpr (std::is_same_v<Stored, T>) {
        *as_vector<Pack<T>>(data + first) = pack;
      } else {
        *as_vector<std::uint64_t>(data + first) = narrow<Stored>(pack);
      }
    };
    if (holds_halves(array)) {
      array.type == ScalarType::Half ? store_as(static_cast<c10::Half*>(array.data))
                                     : store_as(static_cast<c10::BFloat16*>(array.data));
    } else if (kUsual || array.type == kTypeOf<T>) {
      store_as(static_cast<T*>(array.data));
    } else {
      scatter_any(array.data, array.type, first, stride(array), count, pack);
    }
  }

 private:
  LOSSKIT_DEVICE static bool holds_halves(const Array& array) {
    return std::is_same_v<T, float> &&
           (array.type == ScalarType::BFloat16 || array.type == ScalarType::Half);
  }

  LOSSKIT_DEVICE static bool is_whole(const Array& array, int count) {
    return array.packed && count == kPack;
  }

  template <class Half>
  LOSSKIT_DEVICE static Pack<T> widen(const Pack<std::uint32_t>& words) {
    Pack<T> pack;
    LOSSKIT_UNROLL
    for (int i = 0; i < kPack; ++i) {
      pack.at[i] = Half(static_cast<std::uint16_t>(words.at[i]), Half::from_bits());
    }
    return pack;
  }

  template <class Half>
  LOSSKIT_DEVICE static std::uint64_t narrow(const Pack<T>& pack) {
    std::uint64_t halves = 0;
    LOSSKIT_UNROLL
    for (int i = 0; i < kPack; ++i) {
      halves |= std::uint64_t{Half(static_cast<float>(pack.at[i])).x} << (16 * i);
    }
    return halves;
  }
};

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
