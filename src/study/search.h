// Chooses a loss and a weight decay by cross-validation. docs/choosing.md gives the method.
#pragma once

#include "train/stages.h"

namespace losskit::studies {

train::Recipe search(const MlpImpl& model, const train::Task& task, const FitOptions& options);

}  // namespace losskit::studies
