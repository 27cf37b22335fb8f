#pragma once

#include "losskit/formula/barron.h"
#include "losskit/formula/binary_cross_entropy.h"
#include "losskit/formula/categorical_cross_entropy.h"
#include "losskit/formula/cauchy.h"
#include "losskit/formula/charbonnier.h"
#include "losskit/formula/exp.h"
#include "losskit/formula/fair.h"
#include "losskit/formula/from_logits.h"
#include "losskit/formula/gce.h"
#include "losskit/formula/geman_mcclure.h"
#include "losskit/formula/huber.h"
#include "losskit/formula/l1.h"
#include "losskit/formula/l2.h"
#include "losskit/formula/lmls.h"
#include "losskit/formula/log_cosh.h"
#include "losskit/formula/log_exp.h"
#include "losskit/formula/moller.h"
#include "losskit/formula/mse.h"
#include "losskit/formula/sce.h"
#include "losskit/formula/smf.h"
#include "losskit/formula/tukey.h"
#include "losskit/formula/welsch.h"
#include "losskit/formula/zedm.h"

namespace losskit::formula {

/// Drives kernels, op registration, look-up by spec, the tests and the benchmarks.
using AllLosses =
    List<Mse, CategoricalCrossEntropy, BinaryCrossEntropy, Zedm, Smf, Moller, Exp, LogExp, L2, L1,
         Fair, Huber, Cauchy, GemanMcClure, Lmls, Welsch, Tukey, Charbonnier, LogCosh, Barron, Gce,
         Sce, SoftmaxCrossEntropy, LogisticCrossEntropy>;

}  // namespace losskit::formula
