// Turns a sequence of ATen calls on tensors of known layouts into one concrete Fusion.
#pragma once

#include <c10/core/Device.h>

#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "csrc/ir/fusion.h"
#include "frontend/aten/value.h"

namespace c10 {
struct FunctionSchema;
}  // namespace c10

namespace braze::aten {

/// Whether the table has this operator. It may still decline some arguments.
[[nodiscard]] bool isTranslated(const c10::FunctionSchema& schema);
/// Whether it has, and the operator may draw random numbers.
[[nodiscard]] bool isRandom(const c10::FunctionSchema& schema);
/// All of them, as "aten::add.Tensor", without the in-place forms that follow from them.
[[nodiscard]] std::vector<std::string> translatedOperators();

/// How to hand one result to the caller once the Fusion has run.
struct Delivery {
  enum class Kind : uint8_t {
    Input,         ///< the very tensor that is input `index`
    Output,        ///< the fresh tensor of the Fusion's output `index`
    ViewOfInput,   ///< `geometry`, with its offset added to that of input `index`
    ViewOfOutput,  ///< `geometry` over the Fusion's output `index`
    Repeat,        ///< the very tensor that is the earlier result `index`
  };

  Kind kind;
  int index;
  Geometry geometry;
  bool detached = false;  ///< a view through `detach`, which has no gradient
};

/// What a translation assumed of one of the Fusion's scalars.
struct ScalarUse {
  /// Its value shaped the Fusion (a size, an axis, a flag), so another value needs another one.
  bool read = false;
  /// For a finite value outside these, eager raises an error or takes another path.
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
  bool mustBeFinite = false;

  [[nodiscard]] bool admits(const Number& value) const;
};

struct Translation {
  /// Its fresh outputs come first, and then its writes to inputs. It may have none of either.
  Fusion fusion;
  std::vector<Delivery> results;
  std::vector<ScalarUse> scalars;  ///< one for each of `fusion.scalars()`
  /// The written inputs whose version stays, as that of a batch norm's running statistics does.
  std::vector<int> writtenUnseen;
};

struct Builder;

/// Inputs count as sharing no memory. After it throws Declined, a Translator is of no further use.
/// The translation also depends on PyTorch's default dtype and grad mode.
class Translator {
 public:
  /// Follows eager's rules for the type of `device`, where all tensors but host scalars are.
  explicit Translator(c10::Device device);
  ~Translator();

  /// The Fusion's next input.
  Tensor input(const TensorLayout& layout);
  /// The Fusion's next scalar: a 0-dim CPU tensor, when the device is not the CPU.
  Tensor hostScalar(DataType dtype);
  /// The Fusion's next scalar: a number that is `now` in this call and may differ in the next.
  Value variable(Number now);
  /// An int that follows from the inputs' sizes. Unlike a literal it stays out of the kernel
  /// source.
  Value size(int64_t value);

  /// Takes all the arguments of the schema, and gives all its results. A number may stand where the
  /// schema has a tensor. Throws Declined.
  std::vector<Value> call(const c10::FunctionSchema& schema, std::span<const Value> arguments);

  /// Gives a fresh result of the latest call the bits that it has in any translation that pins it.
  static void pin(const Tensor& result);

  /// Throws Declined for a result that views a host scalar.
  [[nodiscard]] Translation finish(std::span<const Tensor> results) &&;

 private:
  std::unique_ptr<Builder> builder_;
};

}  // namespace braze::aten
