#include "kernels/cpu/tile.h"

#include <ATen/Version.h>

#include <string>

namespace losskit::cpu {

InstructionSet instruction_set() {
  const std::string capability = at::get_cpu_capability();
  if (capability == "AVX512") {
    return InstructionSet::avx512;
  }
  return capability == "AVX2" ? InstructionSet::avx2 : InstructionSet::baseline;
}

const Kernels& kernels() {
  // NOLINTNEXTLINE(misc-const-correctness): a test puts a counter in place of a kernel
  static Kernels chosen = [] {
#ifdef __x86_64__
    if (instruction_set() != InstructionSet::baseline) {
      return instruction_set() == InstructionSet::avx2 ? avx2::make_kernels()
                                                       : avx512::make_kernels();
    }
#endif
    return baseline::make_kernels();
  }();
  return chosen;
}

}  // namespace losskit::cpu
