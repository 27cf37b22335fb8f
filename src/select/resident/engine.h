// The resident engine: a GPU trains thousands of a study's networks at once.
#pragma once

#include <cstdint>
#include <span>

#include "select/jobs.h"
#include "select/plan.h"
#include "select/records.h"

namespace losskit::select {

bool has_resident_engine(at::Device device);

/// Whether one block of the plan's GPU can hold the network, and get through an epoch in one
/// launch.
bool fits_on_chip(const Plan& plan, const Entrant& entrant);

/// The networks are in ascending order. They fit, and take the adaptive rate and a built-in loss.
void train_resident(const Plan& plan, std::span<const std::int64_t> networks, Records& records,
                    Jobs& jobs);

}  // namespace losskit::select
