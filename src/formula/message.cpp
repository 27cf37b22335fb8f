#include "formula/message.h"

namespace losskit {

std::string format_erased(fmt::string_view text, fmt::format_args arguments) {
  return fmt::vformat(text, arguments);
}

}  // namespace losskit
