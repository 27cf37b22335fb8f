// An op cannot take a callback. Instead Python implements the op `_report`, and C++ calls that.
#include "bindings/progress.h"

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

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (!ops::is_second_copy()) {
    library.def("_report(float fraction) -> ()");
  }
}

}  // namespace losskit::bindings
