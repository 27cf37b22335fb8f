#include "kernels/cuda/device/loss_kernels.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {
namespace {

const bool kRegistered = register_loss_kernels<float>();

}  // namespace
}  // namespace losskit::gpu::LOSSKIT_PLATFORM
