#pragma once

#include <ATen/core/ivalue.h>
#include <c10/util/SmallVector.h>

#include <cstdint>
#include <span>
#include <string>

#include "csrc/ir/fusion.h"

namespace braze::frontend {

/// Why kernels cannot take `tensor`, or null if it is dense, real and on a GPU or the CPU.
[[nodiscard]] const char* whyNotPlain(const at::Tensor& tensor);
/// Of a plain tensor.
[[nodiscard]] TensorLayout layoutOf(const at::Tensor& tensor);
/// Whether autograd records what is computed from `tensor` on this thread.
[[nodiscard]] bool needsGradient(const at::Tensor& tensor);
/// Whether `value` is the only reference to a dense tensor and its memory, so that nobody could
/// tell a write to it from a write to a copy.
[[nodiscard]] bool isOnlyReference(const c10::IValue& value);
/// Likewise, if the tensor fills that memory, and autograd knows nothing of it.
[[nodiscard]] bool mayBeDonated(const c10::IValue& value);
/// Likewise, while autograd is on and allows a write.
[[nodiscard]] bool isDisposable(const c10::IValue& value);
/// A larger argument that needs a gradient is saved as it is, guarded by its version counter alone.
/// Copying it would cost a training step up to a third more time, and as much memory again.
inline constexpr size_t kMostBytesCopiedForSafety = 16 << 20;
/// Whether autograd is on, and a write to `tensor` before the backward pass might go unnoticed: a
/// batch norm's, one through `.data`, or any under saved-tensor hooks.
[[nodiscard]] bool mayChangeUnseen(const at::Tensor& tensor);
[[nodiscard]] bool areSavedTensorsHooked();
/// The position of the first of `values` that is the very tensor that the last is, or else the
/// last's.
[[nodiscard]] int firstOfSameTensor(std::span<const c10::IValue> values);
/// Whether a dispatch mode, a tracer or a functorch transform wants to see each operator.
[[nodiscard]] bool isDispatchIntercepted();

/// Of a bool, int or float.
[[nodiscard]] Number toNumber(const c10::IValue& value);

/// All that compiled code may assume about one call: the thread's modes, and what is added to it.
/// Two calls may share code only if their keys are equal word for word.
class Signature {
 public:
  Signature();

  void add(int64_t word) { key_.push_back(word); }
  void add(const at::Tensor& tensor);
  /// Adds `value` and all that it contains, which must outlive the signature. If it is an int or a
  /// float, its value counts only if `pinned`.
  void add(const c10::IValue& value, bool pinned);

  [[nodiscard]] std::span<const int64_t> key() const { return {key_.data(), key_.size()}; }
  /// The IValues that were added, each container followed by its elements.
  [[nodiscard]] const c10::IValue& leaf(int index) const { return *leaves_[index]; }
  [[nodiscard]] int leaves() const { return static_cast<int>(leaves_.size()); }
  /// Whether all tensors are plain and need no gradient, and the key knows every other value.
  [[nodiscard]] bool isPlain() const { return isPlain_; }

 private:
  void addElements(c10::ArrayRef<c10::IValue> elements);

  c10::SmallVector<int64_t, 128> key_;
  c10::SmallVector<const c10::IValue*, 32> leaves_;
  bool isPlain_ = true;
};

}  // namespace braze::frontend
