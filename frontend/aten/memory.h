// Eager's views and writes, in terms of a Fusion's values, which never change.
#pragma once

#include <functional>
#include <memory>

#include "frontend/aten/value.h"

namespace braze::aten {

/// What one allocation of eager's holds now.
struct Buffer {
  TensorView value;
  Geometry geometry;
  int input = -1;  ///< its position among the Fusion's inputs, if it is one
  bool onHost = false;
  int writes = 0;
  bool hasNewVersion = false;  ///< whether autograd is to learn of a write
};

/// How a view's elements follow from those of its base.
struct Lens {
  std::function<TensorView(TensorView base)> read;
  /// The base once the view holds `value`. Absent if the view cannot be written.
  std::function<TensorView(TensorView base, TensorView value)> write;
};

struct TensorState {
  std::shared_ptr<Buffer> buffer;
  Geometry geometry;
  std::optional<Tensor> base;  ///< absent for the tensor that is the whole buffer
  Lens lens;
  bool detached = false;
  TensorView value;  ///< of a view, as of `writesSeen`
  int writesSeen = -1;
};

[[nodiscard]] Tensor allocate(TensorView value, Sizes strides);
[[nodiscard]] Tensor viewOf(const Tensor& base, Geometry geometry, Lens lens);

/// Rounds and expands `value` to fit. Throws Declined where eager would refuse the write.
void write(const Tensor& target, TensorView value, bool bumpsVersion = true);
/// Gives the whole buffer another value, which its views then follow.
void replaceValue(Buffer& buffer, TensorView value);

}  // namespace braze::aten
