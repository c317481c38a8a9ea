#include "test/support/random_fusion.h"

#include "csrc/analysis/memory_order.h"
#include "csrc/base/containers.h"
#include "csrc/ops/ops.h"

namespace braze::test {
namespace {

constexpr int64_t kMaxElements = 4000;

class Generator {
 public:
  explicit Generator(Dice& dice)
      : dice_(dice), dtype_(dice.oneIn(4) ? DataType::Float64 : DataType::Float32) {}

  Fusion run(int steps, bool overwrites) && {
    std::vector<int64_t> sizes;
    for (int rank = 1 + dice_.below(3); count(sizes) < rank;)
      sizes.push_back(dice_.among<int64_t>({1, 3, 4, 6, 7, 8, 12, 16}));
    if (dice_.oneIn(3)) sizes[dice_.below(count(sizes))] = dice_.among<int64_t>({33, 40, 64});
    values_ = {input(sizes)};
    for (int step = 1 + dice_.below(steps); step > 0; --step) {
      const TensorView made = operation(dice_.oneIn(4) ? dice_.among(values_) : values_.back());
      if (made.node().elements() <= kMaxElements) values_.push_back(made);
    }
    store(values_.back());
    if (dice_.oneIn(2)) store(dice_.among(values_));
    const std::vector<TensorId> inputs = fusion_.inputs();
    for (const TensorId id : overwrites ? inputs : std::vector<TensorId>{}) {
      const auto alike =
          filtered(values_, [&](TensorView value) { return value.shape() == fusion_[id].shape(); });
      if (!alike.empty() && isFloating(fusion_[id].dtype) && dice_.oneIn(3)) {
        fusion_.write({fusion_, id}, cast(dice_.among(alike), fusion_[id].dtype));
      }
    }
    return std::move(fusion_);
  }

 private:
  std::vector<int> memoryOrder(const std::vector<int64_t>& sizes) {
    return dice_.oneIn(3) ? dice_.permutation(count(sizes)) : positions(sizes);
  }

  TensorView input(const std::vector<int64_t>& sizes,
                   std::optional<DataType> given = std::nullopt) {
    const DataType dtype = given.value_or(dice_.oneIn(3) ? DataType::BFloat16 : dtype_);
    const auto padded = mapped(sizes, [&](int64_t size) {
      return size + (dice_.oneIn(6) ? dice_.among<int>({1, 4}) : 0);
    });
    const TensorView x = fusion_.input({dtype, sizes, denseStrides(padded, memoryOrder(sizes)),
                                        dice_.oneIn(6) ? sizeOf(dtype) : kMaxAlignment});
    return given ? x : cast(x, dtype_);
  }

  void store(TensorView x) {
    const std::vector<int64_t> sizes = valuesOf(x.shape());
    fusion_.output(dice_.oneIn(4) ? cast(x, DataType::BFloat16) : x,
                   toShape(denseStrides(sizes, memoryOrder(sizes))));
  }

  TensorView partnerOf(TensorView x) {
    const auto alike =
        filtered(values_, [&](TensorView value) { return value.shape() == x.shape(); });
    if (dice_.oneIn(2)) return dice_.among(alike);
    return input(
        mapped(valuesOf(x.shape()), [&](int64_t size) { return dice_.oneIn(3) ? 1 : size; }));
  }

  TensorView reduction(TensorView x, int axis) {
    Axes axes = {axis};
    if (dice_.oneIn(3)) addUnique(axes, dice_.below(x.rank()));
    const bool keep = !dice_.oneIn(3);
    TensorView reduced;
    switch (dice_.below(4)) {
      case 0: reduced = amax(x, axes, keep); break;
      case 1: reduced = statistics(x, axes, 0, keep).variance; break;
      case 2:
        reduced = cast(minWithIndex(input(valuesOf(x.shape())), axes, keep).index, dtype_);
        break;
      default: reduced = mean(x, axes, keep);
    }
    return keep && !dice_.oneIn(3) ? x - reduced : reduced;
  }

  TensorView reshaped(TensorView x, int axis) {
    std::vector<int64_t> sizes = valuesOf(x.shape());
    if (axis > 0 && dice_.oneIn(2)) {
      sizes[axis - 1] *= sizes[axis];
      sizes.erase(sizes.begin() + axis);
    } else if (const int64_t factor = dice_.among<int64_t>({2, 3, 4}); sizes[axis] % factor == 0) {
      sizes[axis] /= factor;
      sizes.insert(sizes.begin() + axis + dice_.below(2), factor);
    }
    return reshape(x, toShape(sizes));
  }

  TensorView operation(TensorView x) {
    if (x.rank() == 0) return x + input({5, 4});
    const int axis = dice_.below(x.rank());
    const int64_t extent = x.size(axis).value();
    const int64_t start = dice_.below(extent);
    switch (dice_.below(18)) {
      case 0: return tanh(x);
      case 1: return x * tanh(partnerOf(x));
      case 2: return permute(x, dice_.permutation(x.rank()));
      case 3: return reshaped(x, axis);
      case 4: return narrow(x, axis, start, (extent - start + 1) / 2, 1 + dice_.below(2));
      case 5: return dice_.oneIn(2) ? flip(x, axis) : roll(x, axis, start);
      case 6: return pad(x, axis, start % 5, dice_.below(5), 0.5);
      case 7: return cat(std::vector(dice_.among<int>({2, 2, 7}), sin(x)), axis);
      case 8: return extent < 3 ? -x : indexSelect(x, axis, input({5}, DataType::Int64));
      case 9: return softmax(x, axis);
      case 10: return cumsum(x, axis) / static_cast<double>(extent);
      case 11:
        return x + cast(uniform(fusion_, x.shape(), DataType::Float32), dtype_) +
               positionsAlong(x, axis) / extent;
      case 12:
      case 13:
      case 14: return reduction(x, axis);
      default: return x + partnerOf(x);
    }
  }

  Dice& dice_;
  DataType dtype_;
  Fusion fusion_;
  std::vector<TensorView> values_;
};

}  // namespace

std::vector<int> Dice::permutation(int size) {
  std::vector<int> order;
  for (int i = 0; i < size; ++i) order.insert(order.begin() + below(i + 1), i);
  return order;
}

Fusion randomFusion(Dice& dice, int steps, bool overwrites) {
  return Generator(dice).run(steps, overwrites);
}

}  // namespace braze::test
