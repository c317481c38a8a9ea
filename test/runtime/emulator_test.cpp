#include "runtime/emulator/emulator.h"

#include <gmock/gmock.h>

#include <bit>
#include <numeric>

#include "csrc/base/containers.h"
#include "runtime/faults.h"
#include "test/support/buffer.h"

namespace braze {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int kWords = 512;

KernelCode kernelWith(const std::string& body) {
  return {"probe",
          "extern \"C\" __global__ void probe(const unsigned* in, unsigned* out) {\n"
          "using namespace emulator;\n"
          "const unsigned t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t;\n"
          "unsigned* shared = (unsigned*)sharedMemory();\n" +
              body + "\n}",
          {8, 8}};
}

/// The kernel's `out`, where `in` is 0, 1, 2, ...
std::vector<unsigned> run(const std::string& body, LaunchShape shape) {
  Device& device = Device::at(kEmulator);
  const KernelCode code = kernelWith(body);
  const BuiltKernel built = device.kernels({&code})[0];
  if (!built.kernel) throw Error(built.error);

  std::vector<unsigned> numbers(kWords);
  std::iota(numbers.begin(), numbers.end(), 0);
  const test::Buffer in(device, numbers);
  const test::Buffer out(device, numbers);
  void* pointers[] = {in.data(), out.data()};
  void* arguments[] = {&pointers[0], &pointers[1]};
  shape.regions = {{0, 4 * kWords, Region::Use::Read}, {1, 4 * kWords, Region::Use::Fresh}};
  if (!built.kernel->prepare(shape)) throw Error("it does not fit");
  EXPECT_TRUE(built.kernel->launch(shape, arguments, nullptr));
  return out.read<unsigned>();
}

std::vector<unsigned> table(unsigned (*entry)(unsigned)) {
  std::vector<unsigned> values;
  for (unsigned i = 0; i < kWords; ++i) values.push_back(entry(i));
  return values;
}

void expectFault(const std::string& body, const LaunchShape& shape, const char* message) {
  EXPECT_THAT([&] { run(body, shape); }, ThrowsMessage<InternalError>(HasSubstr(message))) << body;
}

TEST(Emulator, RunsEachThreadOnceAndPoisonsTheRest) {
  EXPECT_EQ(run("out[i] += in[i] + gridDim.x + 1;", {.blocks = 6, .threads = 50}),
            table([](unsigned i) { return i < 300 ? i + 6 : ~0U; }));
}

TEST(Emulator, BarriersOrderSharedMemoryWhichStartsPoisoned) {
  EXPECT_EQ(run("shared[t] ^= ~in[i]; __syncthreads(); out[i] = shared[127 - t];",
                {.blocks = 4, .threads = 128, .sharedBytes = 512}),
            table([](unsigned i) { return i ^ 127; }));
}

TEST(Emulator, Shuffles) {
  EXPECT_EQ(run(R"(unsigned sum = in[i];
                   for (int m = 16; m > 0; m /= 2) sum += __shfl_xor_sync(~0u, sum, m);
                   out[i] = sum * 1024 + __shfl_up_sync(~0u, t % 32, 3) * 32 +
                            __shfl_sync(~0u, t % 32, 7);)",
                {.blocks = 8, .threads = 64}),
            table([](unsigned i) {
              const unsigned lane = i % 32;
              return ((i - lane) * 32 + 496) * 1024 + (lane < 3 ? lane : lane - 3) * 32 + 7;
            }));
}

TEST(Emulator, BlocksOfAClusterReadEachOther) {
  EXPECT_EQ(run(R"(shared[t] = in[i];
                   clusterArrive(); clusterWait();
                   out[i] = *(unsigned*)mapShared(shared + t, (b % 4) ^ 3);
                   clusterArrive(); clusterWait();)",
                {.blocks = 16, .threads = 32, .clusterBlocks = 4, .sharedBytes = 128}),
            table([](unsigned i) { return i ^ 96; }));
}

TEST(Emulator, CooperativeGridsMeetIfTheyFit) {
  const std::string body = R"(out[i] = in[i]; gridSync();
                              const unsigned far = out[511 - i]; gridSync();
                              out[i] = far;)";
  EXPECT_EQ(run(body, {.blocks = 8, .threads = 64, .cooperative = true}),
            table([](unsigned i) { return 511 - i; }));
  EXPECT_THAT([&] { run(body, {.blocks = 9, .threads = 1024, .cooperative = true}); },
              ThrowsMessage<Error>(HasSubstr("does not fit")));
  expectFault(body, {.blocks = 8, .threads = 64}, "not cooperative");
}

TEST(Emulator, OrderFollowsTheSeed) {
  const auto order = [](uint64_t seed) {
    setEmulatorSeed(seed);
    return run("if (i < 511) out[i] = ++out[511];", {.blocks = 8, .threads = 64});
  };
  EXPECT_NE(order(2), order(1));
  EXPECT_EQ(order(1), order(1));
}

TEST(Emulator, ShowsAMissingBarrier) {
  EXPECT_NE(run(R"(shared[t] = 1; __syncthreads();
                   const unsigned seen = shared[(t + 32) % 128];
                   for (int m = 16; m > 0; m /= 2) __shfl_xor_sync(~0u, seen, m);
                   shared[t] = 2;
                   out[i] = seen;)",
                {.blocks = 4, .threads = 128, .sharedBytes = 512}),
            table([](unsigned) { return 1U; }));
}

TEST(Emulator, ReportsFaultsAndGoesOn) {
  const LaunchShape shape{.blocks = 2, .threads = 64, .clusterBlocks = 2, .sharedBytes = 256};
  expectFault("checkAccess(out + 512, 4, false);", shape, "forbidden read of 4 bytes at byte 2048");
  expectFault("checkAccess(out - 1, 4, true);", shape, "at byte -4 of parameter 1");
  expectFault("checkAccess(in, 4, true);", shape, "forbidden write");
  expectFault("checkAccess(in + 2, 16, false);", shape, "misaligned read");
  expectFault("shared[t + 1] = 0;", shape, "outside its 256 bytes of shared memory");
  expectFault("if (t != 5) __syncthreads();", shape, "deadlock at a block barrier");
  expectFault("if (t < 48) __shfl_sync(~0u, t, 0);", shape, "deadlock at a shuffle");
  expectFault("if (b == 0) { clusterArrive(); clusterWait(); }", shape, "deadlock at the cluster");
  expectFault("clusterArrive(); clusterWait(); mapShared(shared, 2);", shape,
              "outside its cluster");
  expectFault("clusterArrive(); if (b == 0) { clusterWait(); mapShared(shared, 1); }",
              {.blocks = 64, .threads = 1, .clusterBlocks = 2, .sharedBytes = 4}, "has ended");
  expectFault("", {.threads = 1025}, "cannot be launched");
  EXPECT_THAT([&] { run(R"(__syncthreads(); if (i == 77) failAssertion("bad index");)", shape); },
              ThrowsMessage<IndexError>(HasSubstr("bad index")));
  EXPECT_THAT(run("__syncthreads(); checkAccess(out + i, 4, true); out[i] = 3;",
                  {.blocks = 8, .threads = 64}),
              Each(3));
}

TEST(Emulator, ComputesAsCudaDoes) {
  const std::vector<unsigned> out = run(R"(
      const float x = 1 + in[1] * 0x1p-12f;
      out[0] = __float_as_uint(x * x - 1);
      out[1] = __float_as_uint(fmaf(x, x, -1));
      out[2] = sizeof(exp(x));
      out[3] = __float_as_uint(rsqrtf(in[4]) * exp2(x - x));
      out[4] = __umulhi(1u << 31, in[6]);)",
                                        {});
  EXPECT_EQ(std::bit_cast<float>(out[0]), 0x1p-11F);
  EXPECT_EQ(std::bit_cast<float>(out[1]), 0x1p-11F + 0x1p-24F);
  EXPECT_EQ(out[2], 4);
  EXPECT_EQ(std::bit_cast<float>(out[3]), 0.5F);
  EXPECT_EQ(out[4], 3);
}

TEST(Emulator, BlamesOnlyTheKernelsThatDoNotCompile) {
  KernelCode wrongSize = kernelWith("out[0] = 2;");
  wrongSize.parameterBytes = {8, 4};
  const std::vector<KernelCode> codes = {kernelWith("out[0] = 0;"), kernelWith("undeclared();"),
                                         kernelWith("out[0] = 1;"), wrongSize};
  const auto built =
      Device::at(kEmulator).kernels(mapped(codes, [](const KernelCode& code) { return &code; }));
  EXPECT_TRUE(built[0].kernel && built[2].kernel);
  EXPECT_THAT(built[1].error, HasSubstr("undeclared"));
  EXPECT_THAT(built[3].error, HasSubstr("another size"));
}

}  // namespace
}  // namespace braze
