// Export of an Mlp as a TorchScript file that needs only stock LibTorch or PyTorch.
#pragma once

#include <filesystem>

#include "losskit/api.h"
#include "losskit/mlp.h"

namespace losskit {

/// Replaces the file only once the new one is complete.
LOSSKIT_API void save_torchscript(const Mlp& model, const std::filesystem::path& path);

/// Reads what save_torchscript wrote, in this release or an earlier one, onto the CPU. It reads
/// data only, and runs none of the file's code. Throws c10::ValueError for a damaged file.
LOSSKIT_API Mlp load_torchscript(const std::filesystem::path& path);

}  // namespace losskit
