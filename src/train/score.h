#pragma once

namespace losskit::train {

struct Score {
  /// The fraction misclassified, or the root mean square error in the target's units.
  double error = 0;
  /// The mean of the loss that training descends.
  double loss = 0;
};

}  // namespace losskit::train
