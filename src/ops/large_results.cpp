#include "ops/large_results.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <memory>

#include "ops/plain_tensor.h"

namespace losskit::ops {
namespace {

constexpr std::size_t kLargeBytes = std::size_t{1} << 20;

struct Block {
  c10::DataPtr memory;
  std::size_t size;

  [[nodiscard]] bool fits(std::size_t wanted) const { return wanted <= size && size <= 2 * wanted; }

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

/// Keeps the last two freed blocks, which is what the terms and their gradient need. The system may
/// still take a huge one's pages if it runs short.
class RecyclingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t size) override {
    std::unique_ptr<Block> block = take_spare(size);
    if (!block) {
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
  static std::unique_ptr<Block> take_spare(std::size_t size) {
    std::unique_ptr<Block> block(newer.exchange(nullptr));
    if (block && block->fits(size)) {
      newer_from_older();
      return block;
    }
    std::unique_ptr<Block> other(older.exchange(nullptr));
    delete newer.exchange(block.release());
    return other && other->fits(size) ? std::move(other) : nullptr;
  }

  static void newer_from_older() { delete newer.exchange(older.exchange(nullptr)); }

  static void recycle(void* context) {
    // Offering pages doubles the time of the next pass over them.
    constexpr std::size_t kWorthOffering = std::size_t{256} << 20;
    auto* block = static_cast<Block*>(context);
    if (block->size >= kWorthOffering) {
      block->advise(MADV_FREE);
    }
    delete older.exchange(newer.exchange(block));
  }

  static inline std::atomic<Block*> newer = nullptr;
  static inline std::atomic<Block*> older = nullptr;
};

}  // namespace

at::Tensor empty_result_like(const at::Tensor& model, at::ScalarType type) {
  if (!is_plain_cpu(model)) {
    return at::empty_like(model, type);
  }
  if (model.numel() * c10::elementSize(type) < kLargeBytes) {
    return model.is_contiguous() ? at::Tensor(at::detail::empty_cpu(model.sizes(), type))
                                 : at::empty_like(model, type);
  }
  static RecyclingAllocator allocator;
  const auto strides = model.is_non_overlapping_and_dense()
                           ? model.strides().vec()
                           : at::infer_dense_strides(model.sizes(), model.strides());
  return at::detail::empty_strided_generic(model.sizes(), strides, &allocator,
                                           c10::DispatchKeySet(c10::DispatchKey::CPU), type);
}

}  // namespace losskit::ops
