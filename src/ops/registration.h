#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace losskit::ops {

/// Whether another copy of the library has registered the ops. Doing so again would abort the
/// process. The first call comes before this copy has registered anything.
inline bool is_second_copy() {
  static const bool found =
      c10::Dispatcher::singleton().findSchema({"losskit::mse_loss", ""}).has_value();
  return found;
}

}  // namespace losskit::ops
