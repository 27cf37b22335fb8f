#pragma once

/// Marks what the shared library exports.
#define LOSSKIT_API __attribute__((visibility("default")))
