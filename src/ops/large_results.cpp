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
constexpr std::size_t kMostSpareBytes = std::size_t{128} << 20;

struct Block {
  c10::DataPtr memory;
  std::size_t size;

  [[nodiscard]] bool fits(std::size_t wanted) const { return wanted <= size && size <= 2 * wanted; }

  /// For the pages that lie wholly within the block.
  void ask_for_huge_pages() const {
#ifdef MADV_HUGEPAGE
    static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    void* start = memory.get();
    std::size_t left = size;
    if (std::align(page, page, start, left) != nullptr) {
      madvise(start, left / page * page, MADV_HUGEPAGE);
    }
#endif
  }
};

/// Keeps the last two freed blocks, which is what the terms and their gradient need, as far as they
/// fit kMostSpareBytes. It takes no lock, since the process may fork at any time.
class RecyclingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t size) override {
    std::unique_ptr<Block> block = take_spare(size);
    if (!block) {
      block = std::make_unique<Block>(Block{c10::GetCPUAllocator()->allocate(size), size});
      block->ask_for_huge_pages();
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
    std::unique_ptr<Block> block(static_cast<Block*>(context));
    if (block->size > kMostSpareBytes) {
      return;
    }
    const std::size_t room = kMostSpareBytes - block->size;
    std::unique_ptr<Block> previous(newer.exchange(block.release()));
    delete older.exchange(previous && previous->size <= room ? previous.release() : nullptr);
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
