#pragma once

#include <span>

#include "kernels/deviation.h"

namespace losskit::cpu {

/// 1.4826 times the median absolute deviation, from the median or from 0. It is always positive,
/// or NaN if a value is. Changes the values.
template <class T>
double robust_scale(std::span<T> values, bool centred);

/// Of one or more values, none NaN. With an even number it is the mean of the middle two. May
/// reorder them.
template <class T>
double median(std::span<T> values);

}  // namespace losskit::cpu
