#include "kernels/cpu/tile.h"

#include <ATen/Version.h>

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

}  // namespace losskit::cpu
