// The bytes of an exported model.
#pragma once

#include <cstdint>
#include <string>

#include "losskit/mlp.h"

namespace losskit {

inline constexpr std::int64_t kFormatVersion = 2;

std::string to_archive(const MlpImpl& model);
Mlp from_archive(const std::string& contents);

}  // namespace losskit
