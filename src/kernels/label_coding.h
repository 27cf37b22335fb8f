#pragma once

#include "losskit/network.h"

namespace losskit {

/// How logits become the loss's input, and class labels its target.
struct LabelCoding {
  Output output = Output::linear;
  double on = 1;   // the target of the label's class
  double off = 0;  // that of the others
};

}  // namespace losskit
