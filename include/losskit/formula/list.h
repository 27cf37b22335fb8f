#pragma once

#include <array>

#include "losskit/formula/binary_cross_entropy.h"
#include "losskit/formula/categorical_cross_entropy.h"
#include "losskit/formula/cauchy.h"
#include "losskit/formula/exp.h"
#include "losskit/formula/fair.h"
#include "losskit/formula/geman_mcclure.h"
#include "losskit/formula/huber.h"
#include "losskit/formula/l1.h"
#include "losskit/formula/l2.h"
#include "losskit/formula/lmls.h"
#include "losskit/formula/log_exp.h"
#include "losskit/formula/moller.h"
#include "losskit/formula/mse.h"
#include "losskit/formula/smf.h"
#include "losskit/formula/zedm.h"

namespace losskit::formula {

template <class... Formulas>
struct List {
  /// An array of `make.operator()<Formula>()`, in the list's order.
  template <class Make>
  static constexpr auto map(Make make) {
    return std::array{make.template operator()<Formulas>()...};
  }
};

/// Drives kernels, op registration, look-up by spec, the tests and the benchmarks.
using AllLosses = List<Mse, CategoricalCrossEntropy, BinaryCrossEntropy, Zedm, Smf, Moller, Exp,
                       LogExp, L2, L1, Fair, Huber, Cauchy, GemanMcClure, Lmls>;

}  // namespace losskit::formula
