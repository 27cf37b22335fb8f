// Registers a loss of your own. docs/custom-losses.md shows how.
//
//   LOSSKIT_REGISTER_LOSS(my_ops, MyFormula);
//
// The line goes in the formula's header, at global scope. CMake's losskit_add_losses compiles that
// header once for each instruction set and once for the op. Elsewhere the line does nothing.
#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

#if defined(LOSSKIT_ISA)

#include "kernels/cpu/simd/loss_tile.h"
#define LOSSKIT_REGISTER_LOSS(op_namespace, Formula) \
  template ::losskit::cpu::KernelTable               \
  losskit::cpu::LOSSKIT_ISA::kernel_table<::losskit::formula::List<Formula>>()

#elif defined(LOSSKIT_REGISTERS_OPS)

#include "ops/define_losses.h"
#define LOSSKIT_REGISTER_LOSS(op_namespace, Formula)             \
  static const bool C10_ANONYMOUS_VARIABLE(losskit_registered) = \
      ::losskit::ops::define_losses<::losskit::formula::List<Formula>>(#op_namespace)

#else

#define LOSSKIT_REGISTER_LOSS(op_namespace, Formula) static_assert(true)

#endif
