#pragma once

#include <ATen/core/Tensor.h>

#include <utility>
#include <vector>

namespace losskit::train {

/// A copy of some tensors' values that can be put back.
class Snapshot {
 public:
  explicit Snapshot(std::vector<at::Tensor> tensors, const std::vector<at::Tensor>& more = {})
      : tensors_(std::move(tensors)) {
    tensors_.insert(tensors_.end(), more.begin(), more.end());
    for (at::Tensor& tensor : tensors_) {
      tensor = tensor.detach();
      copies_.push_back(tensor.clone());
    }
  }

  void update() const { copy(tensors_, copies_); }
  void restore() const { copy(copies_, tensors_); }

 private:
  static void copy(const std::vector<at::Tensor>& from, const std::vector<at::Tensor>& to) {
    for (std::size_t i = 0; i < from.size(); ++i) {
      to[i].copy_(from[i]);
    }
  }

  std::vector<at::Tensor> tensors_;
  std::vector<at::Tensor> copies_;
};

}  // namespace losskit::train
