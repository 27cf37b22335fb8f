#include "losskit/formula/list.h"
#include "ops/define_losses.h"

namespace losskit::ops {
namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): as with any registration of ops
const bool kDefined = define_losses<formula::AllLosses>(formula::kOwnNamespace);

}  // namespace
}  // namespace losskit::ops
