// How pointers are found among a captured kernel's arguments, and repointed.
#include "runtime/executable/cuda_graph.h"

#include <gmock/gmock.h>

#include <array>
#include <memory>

#include "csrc/base/containers.h"
#include "test/mock_driver/with_mock.h"

namespace braze {
namespace {

using test::MockDriver;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::SizeIs;
using Words = std::vector<uint64_t>;

constexpr uint64_t kX = 0x0300'4000'0000;
constexpr uint64_t kY = kX + 0x400;
constexpr uint64_t kMovedX = kX + 0x2200;
constexpr uint64_t kMovedY = kY + 0x2600;
constexpr std::array<Probe, 2> kProbes = {{{0, kX, kMovedX, 4096}, {1, kY, kMovedY, 4096}}};

Differences compare(const Words& first, const Words& second) {
  return compareArguments(std::as_bytes(std::span(first)), std::as_bytes(std::span(second)),
                          kProbes, HostMemory());
}

uint64_t lowerHalf(uint64_t word) { return word & UINT32_MAX; }

TEST(Relocation, KnowsABufferByHowFarItMoved) {
  const Differences found =
      compare({64, kX + 0x400, kY, kY - 8}, {64, kMovedX + 0x400, kMovedY, kMovedY - 8});
  EXPECT_THAT(found.relocations, ElementsAre(FieldsAre(8, 0, 0x400, 8), FieldsAre(16, 1, 0, 8),
                                             FieldsAre(24, 1, -8, 8)));
  EXPECT_THAT(found.unexplained, IsEmpty());
}

TEST(Relocation, FindsAPackedPointerAndHalfOfOne) {
  const auto words = [](uint64_t x, uint64_t y) {
    return Words{x << 32, x >> 32, lowerHalf(y) | uint64_t{7} << 32};
  };
  const Differences found = compare(words(kX, kY), words(kMovedX, kMovedY));
  EXPECT_THAT(found.relocations, ElementsAre(FieldsAre(4, 0, 0, 8), FieldsAre(16, 1, 0, 4)));
  EXPECT_THAT(found.unexplained, IsEmpty());
}

TEST(Relocation, PassesOverPointersToTheHostsHeap) {
  const auto first = std::make_unique<int>();
  const auto second = std::make_unique<int>();
  const Differences found = compare({reinterpret_cast<uint64_t>(first.get())},
                                    {reinterpret_cast<uint64_t>(second.get())});
  EXPECT_THAT(found.relocations, IsEmpty());
  EXPECT_THAT(found.unexplained, IsEmpty());
}

TEST(Relocation, GuessesNothing) {
  const std::array<Words (*)(uint64_t, uint64_t), 4> encodings = {
      [](uint64_t x, uint64_t) { return Words{x >> 4}; },
      [](uint64_t x, uint64_t) { return Words{x & ~uint64_t{4095}}; },
      [](uint64_t x, uint64_t y) { return Words{y - x}; },
      [](uint64_t x, uint64_t) {
        return Words{lowerHalf(x), 0, x >> 32};
      }};
  for (const auto encode : encodings) {
    EXPECT_THAT(compare(encode(kX, kY), encode(kMovedX, kMovedY)).unexplained, SizeIs(1));
  }
}

/// Two kernels, of which the second takes its arguments as one buffer.
CapturedGraph captureBoth(uint64_t x, uint64_t y) {
  static size_t parameters = 2;
  auto* function = reinterpret_cast<CUfunction>(&parameters);
  Words first = {x + 16, 5};
  Words second = {x, y};
  std::array<void*, 2> arguments = {first.data(), &first[1]};
  std::array<void*, 2> buffer = {CU_LAUNCH_PARAM_BUFFER_POINTER, second.data()};
  Capture capture(nullptr);
  driver().cuLaunchKernelEx(nullptr, function, arguments.data(), nullptr);
  driver().cuLaunchKernelEx(nullptr, function, nullptr, buffer.data());
  EXPECT_EQ(capture.nodes(), 2);
  return CapturedGraph(capture.finish());
}

TEST(CudaGraph, RepointsJustTheNodesWhoseBuffersHaveMoved) {
  test::withMock([](MockDriver& mock) {
    CapturedGraph first = captureBoth(kX, kY);
    const CapturedGraph second = captureBoth(kMovedX, kMovedY);
    const auto relocations = mapped(positions(first.nodes), [&](int i) {
      return compareArguments(first.nodes[i].bytes, second.nodes[i].bytes, kProbes, HostMemory())
          .relocations;
    });
    CudaGraph graph(std::move(first), relocations);
    const auto expectLaunch = [&](uint64_t x, uint64_t y, int updates) {
      mock.updates = 0;
      ASSERT_TRUE(graph.launch(std::array{x, y}, nullptr));
      EXPECT_THAT(mock.lastReplay, ElementsAre(FieldsAre(testing::_, Words{x + 16, 5}, false),
                                               FieldsAre(testing::_, Words{x, y}, true)));
      EXPECT_EQ(mock.updates, updates);
    };
    expectLaunch(1000, 2000, 2);
    expectLaunch(1000, 2000, 0);
    expectLaunch(1000, 3000, 1);
    expectLaunch(4000, 3000, 2);

    mock.refusesUpdates = true;
    EXPECT_FALSE(graph.launch(std::array<uint64_t, 2>{5000, 3000}, nullptr));
    mock.refusesUpdates = false;
    expectLaunch(4000, 3000, 2);
  });
}

}  // namespace
}  // namespace braze
