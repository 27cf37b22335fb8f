// An op cannot take a callback. Instead Python implements these ops, and C++ calls them.
#include "bindings/callbacks.h"

#include <torch/library.h>

#include "ops/registration.h"

namespace losskit::bindings {

void report_to_python(double fraction) {
  static const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("losskit::_report", "");
  if (op.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd)) {
    c10::Stack stack{fraction};
    op.callBoxed(stack);
  }
}

void sum_in_python(const at::Tensor& tensor) {
  c10::Stack stack{tensor};
  c10::Dispatcher::singleton().findSchemaOrThrow("losskit::_sum_over_ranks", "").callBoxed(stack);
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (!ops::is_second_copy()) {
    library.def("_report(float fraction) -> ()");
    library.def("_sum_over_ranks(Tensor(a!) tensor) -> ()");
  }
}

}  // namespace losskit::bindings
