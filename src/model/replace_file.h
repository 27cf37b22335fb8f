#pragma once

#include <filesystem>
#include <string_view>

namespace losskit {

/// Writes beside `path`, syncs, and renames, so that a failure leaves the old file whole. It
/// follows a symbolic link and keeps the old file's permissions. Throws c10::Error.
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace losskit
