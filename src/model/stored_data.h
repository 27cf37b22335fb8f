// Reads the attributes of a TorchScript file as plain data. It needs no TorchScript, and runs
// nothing that the file holds.
#pragma once

#include <ATen/core/ivalue.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace losskit {

/// Lists come as tuples. Throws c10::Error if a checksum fails, or if the file holds anything but
/// numbers, text, tensors and lists of them.
std::map<std::string, c10::IValue> read_attributes(const std::string& archive);

std::vector<std::int64_t> integers_of(const c10::IValue& list);

}  // namespace losskit
