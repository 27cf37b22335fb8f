// The bytes of an exported model. Implemented in torchscript.cpp.
#pragma once

#include <string>

#include "losskit/mlp.h"

namespace losskit {

std::string to_archive(const MlpImpl& model);
Mlp from_archive(const std::string& contents);

}  // namespace losskit
