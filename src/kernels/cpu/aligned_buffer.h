#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace losskit::cpu {

/// Uninitialised scratch memory that starts on a cache line.
template <class T>
class AlignedBuffer {
 public:
  /// Room for `size` elements. Growing discards the contents.
  T* reserve(std::int64_t size) {
    if (size > capacity_) {
      data_.reset(static_cast<T*>(::operator new(size * sizeof(T), kAlignment)));
      capacity_ = size;
    }
    return data_.get();
  }

  [[nodiscard]] T* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{64};

  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<T, Free> data_;
  std::int64_t capacity_ = 0;
};

}  // namespace losskit::cpu
