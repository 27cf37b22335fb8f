#pragma once

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace losskit::cpu {

/// While it lives, this thread treats subnormal numbers as 0. Saturated units produce many, and
/// some x86 processors take a hundred times longer over each.
class [[maybe_unused]] FlushDenormals {
#ifdef __SSE2__
 public:
  FlushDenormals() : saved_(_mm_getcsr()) {
    if ((saved_ & kFlags) != kFlags) {
      _mm_setcsr(saved_ | kFlags);
    }
  }
  ~FlushDenormals() {
    if ((saved_ & kFlags) != kFlags) {
      _mm_setcsr(saved_);
    }
  }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  static constexpr unsigned kFlags = 0x8040;  // flush to zero, and denormals are zero
  unsigned saved_;
#endif
};

}  // namespace losskit::cpu
