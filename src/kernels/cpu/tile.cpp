#include "kernels/cpu/tile.h"

#include <ATen/Version.h>

#include <algorithm>
#include <string>

namespace losskit::cpu {

// Each is simd/kernels.cpp, built with other flags.
namespace baseline {
Kernels make_kernels();
}
namespace avx2 {
Kernels make_kernels();
}
namespace avx512 {
Kernels make_kernels();
}

const Kernels& kernels() {
  static const Kernels chosen = [] {
#ifdef __x86_64__
    const std::string capability = at::get_cpu_capability();
    if (capability == "AVX512") {
      return avx512::make_kernels();
    }
    if (capability == "AVX2") {
      return avx2::make_kernels();
    }
#endif
    return baseline::make_kernels();
  }();
  return chosen;
}

void Totals::add(const Totals& other) {
  value += other.value;
  rejected = rejected || other.rejected;
  mass += other.mass;
  smallest_norm = std::min(smallest_norm, other.smallest_norm);
  largest_norm = std::max(largest_norm, other.largest_norm);
}

}  // namespace losskit::cpu
