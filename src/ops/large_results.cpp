#include "ops/large_results.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <memory>

namespace losskit::ops {
namespace {

constexpr std::size_t kLargeBytes = std::size_t{1} << 20;

struct Block {
  c10::DataPtr memory;
  std::size_t size;

  /// For the pages that lie wholly within the block.
  void advise(int advice) const {
    static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    void* start = memory.get();
    std::size_t left = size;
    if (std::align(page, page, start, left) != nullptr) {
      madvise(start, left / page * page, advice);
    }
  }
};

/// Keeps one freed block. The system may still take a big one's pages if it runs short.
class RecyclingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t size) override {
    std::unique_ptr<Block> block(spare.exchange(nullptr));
    if (!block || block->size < size || block->size > 2 * size) {
      block.reset();
      block = std::make_unique<Block>(Block{c10::GetCPUAllocator()->allocate(size), size});
#ifdef MADV_HUGEPAGE
      block->advise(MADV_HUGEPAGE);
#endif
    }
    void* data = block->memory.get();
    return {data, block.release(), recycle, at::kCPU};
  }

  void copy_data(void* to, const void* from, std::size_t count) const override {
    default_copy_data(to, from, count);
  }

 private:
  static void recycle(void* context) {
    constexpr std::size_t kWorthOffering = std::size_t{32} << 20;
    auto* block = static_cast<Block*>(context);
    if (block->size >= kWorthOffering) {
      block->advise(MADV_FREE);
    }
    delete spare.exchange(block);
  }

  static inline std::atomic<Block*> spare = nullptr;
};

}  // namespace

at::Tensor empty_result_like(const at::Tensor& model, at::ScalarType type) {
  if (!model.is_cpu() || at::isTensorSubclassLike(model) ||
      model.numel() * c10::elementSize(type) < kLargeBytes) {
    return at::empty_like(model, type);
  }
  static RecyclingAllocator allocator;
  const auto strides = model.is_non_overlapping_and_dense()
                           ? model.strides().vec()
                           : at::infer_dense_strides(model.sizes(), model.strides());
  return at::detail::empty_strided_generic(model.sizes(), strides, &allocator,
                                           c10::DispatchKeySet(c10::DispatchKey::CPU), type);
}

}  // namespace losskit::ops
