#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/node.h"

namespace braze {

class Fusion;

/// A handle to one tensor of a Fusion, valid while that Fusion stays where it is.
class TensorView {
 public:
  TensorView() = default;
  TensorView(Fusion& fusion, TensorId id) : fusion_(&fusion), id_(id) {}

  [[nodiscard]] bool defined() const { return fusion_ != nullptr; }
  [[nodiscard]] Fusion& fusion() const { return *fusion_; }
  [[nodiscard]] TensorId id() const { return id_; }
  /// Valid until the next node is added.
  [[nodiscard]] const Node& node() const;

  [[nodiscard]] DataType dtype() const { return node().dtype; }
  [[nodiscard]] int rank() const { return node().rank(); }
  [[nodiscard]] Shape shape() const { return node().shape(); }
  /// A negative axis counts from the end.
  [[nodiscard]] Expr size(int axis) const;

 private:
  Fusion* fusion_ = nullptr;
  TensorId id_ = kNoTensor;
};

/// Where the elements of a real tensor are.
struct TensorLayout {
  DataType dtype;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int alignment = kMaxAlignment;  ///< a power of two that divides the first element's address

  bool operator==(const TensorLayout&) const = default;
};

/// A tensor that the Fusion stores.
struct Output {
  TensorId value;
  Shape strides;  ///< no two elements may share an address
  int alignment = kMaxAlignment;
  /// The input whose memory receives the value, if the output is not a fresh tensor. Every node
  /// sees the input as it was before.
  TensorId overwrites = kNoTensor;

  bool operator==(const Output&) const = default;
};

/// A graph of tensor operations. Nodes are only ever appended; passes return new Fusions.
/// It is *concrete* when all its extents and strides are constants.
class Fusion {
 public:
  /// An input of any size and layout.
  TensorView input(int rank, DataType dtype);
  /// An input of one size and layout.
  TensorView input(const TensorLayout& layout);
  /// A number given with each call: bool, an integer type, float32 or float64.
  TensorView scalar(DataType dtype, bool weak = true);

  /// Stores `value` in a fresh tensor, row-major unless `strides` are given.
  void output(TensorView value, Shape strides = {});
  /// Stores `value`, of the same shape and dtype, over `input`.
  void write(TensorView input, TensorView value);
  /// Makes that write, in the place of the output at `position`.
  void replaceOutput(int position, TensorView input, TensorView value);

  /// Appends a node or an output unchecked. Passes do; other code calls csrc/ir/primitives.h.
  TensorView add(Node node);
  void add(Output output);
  /// An extent that is known once the node that has it is made concrete.
  Expr freshExtent();

  [[nodiscard]] const Node& operator[](TensorId id) const { return nodes_[id]; }
  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] const std::vector<TensorId>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<TensorId>& scalars() const { return scalars_; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }

  /// For concrete Fusions.
  [[nodiscard]] TensorLayout inputLayout(int input) const;
  [[nodiscard]] TensorLayout outputLayout(int output) const;
  [[nodiscard]] int64_t elementsOfLargestTensor() const;

  /// One more than the highest stream of its Random nodes. A call uses up 4 Philox offsets for
  /// each.
  [[nodiscard]] int randomStreams() const { return randomStreams_; }

  bool operator==(const Fusion&) const = default;

 private:
  std::vector<Node> nodes_;
  std::vector<TensorId> inputs_;
  std::vector<TensorId> scalars_;
  std::vector<Output> outputs_;
  int symbols_ = 0;
  int randomStreams_ = 0;
};

/// `axis` in [0, `rank`), where a negative one counts from the end. Throws Error if out of range.
[[nodiscard]] int wrapAxis(int64_t axis, int rank);

}  // namespace braze
