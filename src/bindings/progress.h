#pragma once

namespace losskit::bindings {

/// Tells the Python package, if it is loaded, how much of a call is done. Throws what Python
/// raises, such as KeyboardInterrupt.
void report_to_python(double fraction);

}  // namespace losskit::bindings
