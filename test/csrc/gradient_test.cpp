#include "csrc/passes/gradient.h"

#include <gmock/gmock.h>

#include <cmath>

#include "csrc/base/arithmetic.h"
#include "csrc/base/error.h"
#include "csrc/ir/match.h"
#include "csrc/ops/ops.h"
#include "test/csrc/values.h"
#include "test/support/agreement.h"
#include "test/support/patterns.h"

namespace braze::test {
namespace {

using enum DataType;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

/// Both passes, with a gradient for each floating input and from each of the Fusion's own outputs.
struct Training {
  explicit Training(const Fusion& fusion) {
    std::vector<bool> wanted;
    for (const TensorId id : fusion.inputs()) wanted.push_back(isFloating(fusion[id].dtype));
    forward = prepareForward(fusion, wanted);
    std::vector<std::optional<TensorLayout>> given(forward.fusion.outputs().size());
    for (const int i : positions(fusion.outputs())) given[i] = fusion.outputLayout(i);
    backward = deriveBackward(forward, given, wanted);
  }

  [[nodiscard]] std::vector<int64_t> savedElements() const {
    return mapped(positions(forward.saved),
                  [&](int i) { return product(backward.fusion.inputLayout(i).sizes); });
  }

  /// The axes of each of the backward pass's reductions of `elements` elements.
  [[nodiscard]] std::vector<Axes> reductionsOf(int64_t elements) const {
    std::vector<Axes> found;
    countLive(backward.fusion, [&](const Node& node) {
      if (node.is<op::Reduce>() && node.elements() * node.reducedElements() == elements) {
        found.push_back(combinedAxes(node));
      }
      return false;
    });
    return found;
  }

  [[nodiscard]] std::vector<Values> gradients(const std::vector<Values>& inputs,
                                              const Values& incoming) const {
    const std::vector<Values> outputs = evaluated(forward.fusion, inputs);
    std::vector<Values> arguments = mapped(forward.saved, [&](const Saved& each) {
      return (each.isInput ? inputs : outputs)[each.index];
    });
    arguments.push_back(incoming);
    append(arguments, evaluated(backward.fusion, arguments));
    return pick(arguments, backward.gradientOf);
  }

  TrainingForward forward;
  Backward backward;
};

Values waves(int64_t elements, double phase) {
  Values values(elements);
  for (double& value : values) value = std::sin(phase += 1.7);
  return values;
}

void expectFiniteDifferences(const Fusion& fusion) {
  constexpr double kStep = 1e-6;
  const auto inputs = mapped(positions(fusion.inputs()),
                             [&](int i) { return waves(product(fusion.inputLayout(i).sizes), i); });
  const Values incoming = waves(product(fusion.outputLayout(0).sizes), 0.5);
  const std::vector<Values> gradients = Training(fusion).gradients(inputs, incoming);
  for (const int i : positions(inputs)) {
    for (const int at : positions(inputs[i])) {
      const auto loss = [&](double shift) {
        std::vector<Values> shifted = inputs;
        shifted[i][at] += shift;
        const Values result = evaluated(fusion, shifted)[0];
        return std::inner_product(result.begin(), result.end(), incoming.begin(), 0.0);
      };
      ASSERT_NEAR(gradients[i][at], (loss(kStep) - loss(-kStep)) / (2 * kStep), 1e-6)
          << "input " << i << ", element " << at;
    }
  }
}

TEST(Gradient, AgreesWithFiniteDifferences) {
  using T = TensorView;
  const std::vector<T (*)(T, T)> programs = {
      [](T x, T w) { return layerNorm(x, 1, w, w * w).result; },
      [](T x, T w) { return rmsNorm(x, 1, w, 1e-3).result; },
      [](T x, T w) { return silu(groupNorm(x, 2, w, w).result); },
      [](T x, T w) { return batchNorm(x, w, -w).result; },
      [](T x, T w) {
        return softmax(x * w, 1) + logSumExp(x, {0, 2}, true);
      },
      [](T x, T w) { return cumprod(x, 2) * prod(x + w, {0}) + cumsum(w, 0); },
      [](T x, T w) { return amax(x, {1}) * minWithIndex(x * w, {1}).value; },
      [](T x, T w) { return narrow(x, 2, 3, 2, -2) * narrow(x, 2, 1, 2) + narrow(w, 0, 0, 2, 3); },
      [](T x, T w) {
        return pad(cat({x, permute(x * w, {0, 2, 1})}, 1), 2, 1, 2);
      },
      [](T x, T w) { return indexSelect(x * w, 1, remainder(positionsAlong(x, 2), 3)); },
      [](T x, T w) {
        return gather(logSoftmax(x * w, 2), 2, unsqueeze(maxWithIndex(x, {2}).index, {2}));
      },
      [](T x, T w) { return dropout(x * w, 0.5).result; },
  };
  for (const int i : positions(programs)) {
    SCOPED_TRACE(i);
    Fusion fusion;
    const T x = denseInput(fusion, Float64, {2, 4, 4});
    fusion.output(programs[i](x, denseInput(fusion, Float64, {4})));
    expectFiniteDifferences(fusion);
  }
}

TEST(Gradient, ALayerNormSavesItsSumAndTwoNumbersARow) {
  const Training training(addLayerNorm(64, 256));
  EXPECT_THAT(training.savedElements(), UnorderedElementsAre(64 * 256, 256, 64, 64));
  EXPECT_THAT(training.reductionsOf(int64_t{64} * 256),
              UnorderedElementsAre(Axes{0}, Axes{0}, Axes{1}, Axes{1}));
  EXPECT_EQ(training.backward.gradientOf[0], training.backward.gradientOf[1]);
}

TEST(Gradient, BatchAndGroupNormMakeTwoSumsOverTheirInput) {
  const Dims sizes = {4, 32, 8, 8};
  EXPECT_THAT(Training(imageNorm(sizes, 0, true)).reductionsOf(product(sizes)),
              ElementsAre(Axes{0, 2, 3}, Axes{0, 2, 3}));
  EXPECT_THAT(Training(imageNorm(sizes, 8, true)).reductionsOf(product(sizes)),
              ElementsAre(Axes{3, 4}, Axes{3, 4}));
}

TEST(Gradient, CrossEntropyIsOnePassOverTheLogitsThatItWasGiven) {
  Fusion fusion;
  const TensorView logits = denseInput(fusion, BFloat16, {16, 5000});
  fusion.output(crossEntropy(cast(logits, Float32), denseInput(fusion, Int64, {16})));
  const Training training(fusion);
  EXPECT_THAT(training.reductionsOf(int64_t{16} * 5000), testing::IsEmpty());
  EXPECT_THAT(training.forward.saved, testing::Contains(Saved{true, 0}));
  for (const Output& output : training.forward.fusion.outputs()) {
    EXPECT_LE(training.forward.fusion[output.value].elements(), 16);
  }
}

TEST(Gradient, ATokensLogProbabilityNeedsNoSum) {
  Fusion fusion;
  const TensorView logits = denseInput(fusion, Float32, {16, 5000});
  fusion.output(gather(logSoftmax(logits, 1), 1, denseInput(fusion, Int64, {16, 1})));
  EXPECT_THAT(Training(fusion).reductionsOf(int64_t{16} * 5000), testing::IsEmpty());
}

TEST(Gradient, AnActivationSavesOnlyItsArguments) {
  EXPECT_THAT(Training(biasGelu(64, 256)).forward.saved,
              ElementsAre(Saved{true, 0}, Saved{true, 1}));
}

TEST(Gradient, ASumOfManyIsSavedInPlaceOfItsTerms) {
  Fusion fusion;
  TensorView total = denseInput(fusion, Float32, {10'000});
  for (int i = 0; i < 3; ++i) total = total + denseInput(fusion, Float32, {10'000});
  fusion.output(sin(total));
  EXPECT_THAT(Training(fusion).forward.saved, ElementsAre(Saved{false, 1}));
}

TEST(Gradient, ChunksGiveOneConcatenation) {
  const Fusion backward = Training(swiglu(8, 64)).backward.fusion;
  EXPECT_EQ(countLive(backward, [](const Node& node) { return node.is<op::Concat>(); }), 1);
  EXPECT_EQ(countLive(backward, [](const Node& node) { return node.is<op::Pad>(); }), 0);
}

TEST(Gradient, ARecomputedValueKeepsTheRoundingThatItHad) {
  Fusion fusion;
  const TensorView excess = cast(denseInput(fusion, BFloat16, {1}) + 1.0, Float32) - 256.0;
  fusion.output(excess * excess);
  EXPECT_THAT(Training(fusion).gradients({{256}}, {1})[0], ElementsAre(0));
}

TEST(Gradient, AnOverwrittenInputIsSavedAsACopy) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float32, {4});
  const TensorView state = denseInput(fusion, Float32, {4});
  fusion.output(x * state);
  fusion.write(state, state + 1.0);
  EXPECT_THAT(prepareForward(fusion, {true, false}).saved, ElementsAre(Saved{false, 2}));
  EXPECT_THROW(std::ignore = prepareForward(fusion, {true, true}), Error);
}

TEST(Gradient, ALargeScatterIsRefused) {
  Fusion fusion;
  const TensorView table = denseInput(fusion, Float32, {50'000, 64});
  fusion.output(indexSelect(table, 0, denseInput(fusion, Int64, {512})));
  EXPECT_THROW(std::ignore = prepareForward(fusion, {true, false}), Error);
}

}  // namespace
}  // namespace braze::test
