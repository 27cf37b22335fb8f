#include "kernels/cpu/simd/loss_tile.h"
#include "losskit/formula/list.h"

namespace losskit::cpu::LOSSKIT_ISA {

template KernelTable kernel_table<formula::AllLosses>();

}  // namespace losskit::cpu::LOSSKIT_ISA
