#include "csrc/reference/evaluate.h"

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "csrc/reference/combine.h"
#include "csrc/reference/philox.h"

namespace braze::reference {
namespace {

class Evaluator {
 public:
  Evaluator(const Fusion& fusion, std::span<const Dense> inputs, std::span<const Number> scalars,
            uint64_t seed, uint64_t offset)
      : fusion_(fusion), inputs_(inputs), scalars_(scalars), seed_(seed), offset_(offset) {}

  std::vector<Dense> run() && {
    check(inputs_.size() == fusion_.inputs().size() && scalars_.size() == fusion_.scalars().size(),
          "the Fusion takes {} tensors and {} scalars", fusion_.inputs().size(),
          fusion_.scalars().size());
    std::vector<bool> live(fusion_.size());
    for (const Output& output : fusion_.outputs()) live[output.value] = true;
    for (TensorId id = fusion_.size() - 1; id >= 0; --id) {
      for (const TensorId operand : fusion_[id].operands) live[operand] = live[operand] || live[id];
    }
    for (id_ = 0; id_ < fusion_.size(); ++id_) {
      tensors_.push_back(live[id_] ? std::visit(*this, node().op) : Dense{});
    }
    return mapped(fusion_.outputs(), [&](const Output& output) { return tensors_[output.value]; });
  }

  Dense operator()(const op::Input& /*input*/) const {
    const Dense& given = inputs_[positionOf(fusion_.inputs(), id_)];
    check(given.sizes == node().sizes(), "an input has other sizes than the Fusion says");
    return tabulate([&](const Index& index) { return given.at(index); });
  }
  Dense operator()(const op::Scalar& /*scalar*/) const {
    return filled(scalars_[positionOf(fusion_.scalars(), id_)]);
  }
  Dense operator()(const op::Constant& constant) const { return filled(constant.value); }
  Dense operator()(const op::Size& size) const { return filled(size.value.value()); }
  Dense operator()(const op::Iota& /*iota*/) const {
    return tabulate([](const Index& index) { return index[0]; });
  }
  Dense operator()(const op::Random& random) const {
    return tabulate([&, position = uint64_t{0}](const Index& /*index*/) mutable {
      return randomFraction(seed_, offset_, random.stream, position++);
    });
  }

  Dense operator()(const op::Elementwise& elementwise) const {
    std::vector<Number> operands(node().operands.size());
    return tabulate([&](const Index& index) {
      for (int i = 0; i < count(operands); ++i) operands[i] = operand(i).at(index);
      return compute(elementwise.op, operands, operandType());
    });
  }

  Dense operator()(const op::Broadcast& broadcast) const { return rearranged(broadcast.source); }
  Dense operator()(const op::Permute& permute) const { return rearranged(permute.source); }
  Dense operator()(const op::Reshape& /*reshape*/) const {
    return {node().sizes(), operand(0).values};
  }

  Dense operator()(const op::Slice& slice) const {
    return tabulate([&](Index index) {
      index[slice.axis] = slice.start.value() + index[slice.axis] * slice.step;
      return operand(0).at(index);
    });
  }

  Dense operator()(const op::Pad& pad) const {
    return tabulate([&](Index index) {
      const int64_t position = index[pad.axis] -= pad.before.value();
      return operand(position >= 0 && position < operand(0).sizes[pad.axis] ? 0 : 1).at(index);
    });
  }

  Dense operator()(const op::Concat& concat) const {
    return tabulate([&](Index index) {
      int piece = 0;
      while (index[concat.axis] >= operand(piece).sizes[concat.axis]) {
        index[concat.axis] -= operand(piece++).sizes[concat.axis];
      }
      return operand(piece).at(index);
    });
  }

  Dense operator()(const op::Gather& gather) const {
    const int64_t extent = operand(0).sizes[gather.axis];
    return tabulate([&](Index index) {
      const int64_t position = index[gather.axis] = std::get<int64_t>(operand(1).at(index));
      check(position >= 0 && position < extent, "index {} is out of range for an axis of extent {}",
            position, extent);
      return operand(0).at(index);
    });
  }

  Dense operator()(const op::Reduce& /*reduce*/) const { return reduced(node(), 0); }
  Dense operator()(const op::Component& component) const {
    return reduced(fusion_[node().operands[0]], component.result);
  }

  Dense operator()(const op::Scan& scan) const {
    Dense running = operand(0);
    Index index(running.sizes.size());
    for (Number& value : running.values) {
      if (index[scan.axis] > 0) {
        Index previous = index;
        --previous[scan.axis];
        value = join(scan.combiner, running.at(previous), value, operandType());
      }
      nextIndex(index, running.sizes);
    }
    return tabulate([&](const Index& where) { return running.at(where); });
  }

 private:
  [[nodiscard]] const Node& node() const { return fusion_[id_]; }
  [[nodiscard]] const Dense& operand(int i) const { return tensors_[node().operands[i]]; }
  [[nodiscard]] DataType operandType() const { return fusion_[node().operands[0]].dtype; }

  /// The current node's value, given that of each element before it is rounded.
  template <class Element>
  [[nodiscard]] Dense tabulate(Element element) const {
    Dense result{node().sizes(), std::vector<Number>(node().elements())};
    Index index(result.sizes.size());
    for (Number& value : result.values) {
      value = convert(element(index), node().dtype);
      nextIndex(index, result.sizes);
    }
    return result;
  }

  [[nodiscard]] Dense filled(const Number& value) const {
    return {{}, {convert(value, node().dtype)}};
  }

  [[nodiscard]] Dense rearranged(const std::vector<int>& source) const {
    Index from(operand(0).sizes.size());
    return tabulate([&](const Index& index) {
      for (size_t axis = 0; axis < source.size(); ++axis) {
        if (source[axis] >= 0) from[source[axis]] = index[axis];
      }
      return operand(0).at(from);
    });
  }

  /// Each operand's elements, sorted into one list for each element of the result.
  [[nodiscard]] std::vector<std::vector<Number>> rowsOf(const Node& reduce, TensorId source) const {
    std::vector<std::vector<Number>> rows(reduce.elements());
    Index index(reduce.logical.size());
    for (const Number& value : tensors_[source].values) {
      int64_t row = 0;
      for (size_t axis = 0; axis < index.size(); ++axis) {
        const IterDomain& domain = reduce.logical[axis];
        if (domain.type != IterType::Reduction) row = row * domain.extent.value() + index[axis];
      }
      rows[row].push_back(value);
      nextIndex(index, tensors_[source].sizes);
    }
    return rows;
  }

  [[nodiscard]] Dense reduced(const Node& reduce, int result) const {
    const Combiner combiner = std::get<op::Reduce>(reduce.op).combiner;
    const auto operands = mapped(reduce.operands, [&](TensorId id) { return rowsOf(reduce, id); });
    return tabulate([&, row = size_t{0}](const Index& /*index*/) mutable {
      const auto rows = mapped(
          operands, [i = row++](const auto& all) { return std::span<const Number>(all[i]); });
      return combine(combiner, rows, fusion_[reduce.operands[0]].dtype)[result];
    });
  }

  const Fusion& fusion_;
  std::span<const Dense> inputs_;
  std::span<const Number> scalars_;
  uint64_t seed_;
  uint64_t offset_;
  std::vector<Dense> tensors_;
  TensorId id_ = 0;
};

}  // namespace

std::vector<Dense> evaluate(const Fusion& fusion, std::span<const Dense> inputs,
                            std::span<const Number> scalars, uint64_t seed, uint64_t offset) {
  return Evaluator(fusion, inputs, scalars, seed, offset).run();
}

void evaluate(const Fusion& fusion, const Arguments& arguments) {
  check(arguments.inputs.size() == fusion.inputs().size() &&
            arguments.outputs.size() == fusion.outputs().size(),
        "the Fusion has {} inputs and {} outputs", fusion.inputs().size(), fusion.outputs().size());
  const std::vector<Dense> inputs = mapped(positions(fusion.inputs()), [&](int i) {
    return load(arguments.inputs[i], fusion.inputLayout(i));
  });
  const std::vector<Dense> outputs =
      evaluate(fusion, inputs, arguments.scalars, arguments.seed, arguments.offset);
  for (int i = 0; i < count(outputs); ++i) {
    const int input = positionOf(fusion.inputs(), fusion.outputs()[i].overwrites);
    store(outputs[i], input < 0 ? arguments.outputs[i] : arguments.inputs[input],
          fusion.outputLayout(i));
  }
}

}  // namespace braze::reference
