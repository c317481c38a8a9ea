// Real failing kernels against a real worker process, on the GPU if there is one.
#include <gmock/gmock.h>
#include <poll.h>

#include <array>
#include <csignal>

#include "csrc/base/containers.h"
#include "runtime/tuning/worker_measurer.h"
#include "test/support/processes.h"

namespace braze {
namespace {

using namespace std::chrono_literals;
using enum Outcome::Kind;

constexpr int kElements = 64;
constexpr int64_t kBytes = kElements * sizeof(float);
constexpr const char* kRight = "out[i] = in[i] * 2;";
constexpr const char* kEndless = "while (*(volatile float*)in < 100) {}";

LoweredPlan kernelWith(const std::string& body, const std::string& before = "") {
  const std::string source = before +
                             "\nextern \"C\" __global__ void twice(float* in, float* out) {\n"
                             "const unsigned i = threadIdx.x;\n" +
                             body + "\n}";
  return {{{.code = {"twice", source, {8, 8}},
            .shape = {.threads = kElements,
                      .regions = {{0, kBytes, Region::Use::Read}, {1, kBytes, Region::Use::Fresh}}},
            .bindings = {{Binding::Source::Input}, {Binding::Source::Output}}}}};
}

TuningProblem doubling() {
  return {.inputs = {{DataType::Float32, kBytes, 16}},
          .outputs = {{DataType::Float32, kBytes, 16, /*written=*/true, /*tolerance=*/1e-4}},
          .reference = kernelWith(kRight)};
}

/// The candidates are a first choice, `bad` and a better one. The worker gives their outcomes, but
/// their times are fixed: `bad` would win if it were not skipped.
class Contest : public WorkerMeasurer {
 public:
  Contest(LoweredPlan bad, Device& device, Patience patience)
      : WorkerMeasurer(doubling(), device, patience), bad_(std::move(bad)) {}

  std::vector<Outcome> measure(const std::vector<Plan>& plans, Timing timing) override {
    std::vector<Outcome> outcomes = WorkerMeasurer::measure(plans, timing);
    for (size_t i = 0; i < plans.size(); ++i) {
      EXPECT_EQ(outcomes[i].passed(), outcomes[i].microseconds > 0) << outcomes[i].detail;
      outcomes[i].microseconds = nameOf(plans[i]) == "bad" ? 1 : nameOf(plans[i]) == "best" ? 2 : 3;
    }
    return outcomes;
  }

  SearchResult hold() {
    const auto named = [](const char* name) -> Schedule {
      return Schedule(Fusion()).setStrategy(name);
    };
    return search({{{{{named("first")}}}, {{named("bad"), named("best")}}}}, *this);
  }

 private:
  static std::string nameOf(const Plan& plan) { return plan.segments[0].schedule.strategy(); }

  LoweredPlan lower(const Plan& plan) const override {
    if (nameOf(plan) == "bad") return bad_;
    return kernelWith(nameOf(plan) == "best" ? "out[i] = in[i] + in[i] * 1.00001f;" : kRight);
  }

  const LoweredPlan bad_;
};

void expectSkipped(const LoweredPlan& bad, Outcome::Kind kind, Device& device = Device::preferred(),
                   Patience patience = {}) {
  const SearchResult result = Contest(bad, device, patience).hold();
  const Outcome& outcome = result.trials.at(1).outcome;
  EXPECT_EQ(nameOf(outcome.kind), nameOf(kind)) << outcome.detail;
  EXPECT_EQ(result.winner, (Candidate{0, {2}}));
}

TEST(BadCandidate, WouldWinIfItWereRight) {
  EXPECT_EQ(Contest(kernelWith(kRight), Device::preferred(), {}).hold().winner,
            (Candidate{0, {1}}));
}

TEST(BadCandidate, DoesNotCompile) { expectSkipped(kernelWith("nonsense;"), CompileFailed); }

TEST(BadCandidate, TakesTheWorkerDownWhileItIsBuilt) {
  const LoweredPlan bad =
      kernelWith(kRight, "__attribute__((constructor)) void crash() { __builtin_trap(); }");
  expectSkipped(bad, Crashed, Device::at(kEmulator));
}

TEST(BadCandidate, DoesNotLaunch) {
  LoweredPlan bad = kernelWith("emulator::checkAccess(out - 1, 4, true);");
  if (gpuCount() > 0) {
    bad = kernelWith(kRight);
    bad.kernels[0].shape.blocks = 0;
  }
  expectSkipped(bad, LaunchFailed);
}

TEST(BadCandidate, HasMoreBlocksThanCanWaitForEachOther) {
  LoweredPlan bad = kernelWith(kRight);
  bad.kernels[0].shape.blocks = 1 << 20;
  bad.kernels[0].shape.cooperative = true;
  expectSkipped(bad, Unfit);
}

TEST(BadCandidate, TouchesAnIllegalAddress) {
  expectSkipped(kernelWith("((volatile float*)256)[i] = 1;"), Crashed);
}

TEST(BadCandidate, Hangs) {
  expectSkipped(kernelWith(kEndless), Hung, Device::preferred(), {.run = 4s});
}

TEST(BadCandidate, WritesOutsideItsResults) {
  for (const char* stray : {"out[64] = 0;", "out[-1] = 0;", "in[i] = 0;"}) {
    expectSkipped(kernelWith(std::string(kRight) + stray), StrayWrite);
  }
}

TEST(BadCandidate, GivesAWrongResult) {
  expectSkipped(kernelWith("out[i] = in[i] * 2 + (i == 37 ? 0.002f : 0);"), WrongResult);
  expectSkipped(kernelWith("if (i != 63) out[i] = in[i] * 2;"), WrongResult);
}

TEST(Worker, RefusesAProblemThatNeedsTooMuchMemory) {
  TuningProblem problem = doubling();
  problem.inputs[0].bytes = Device::preferred().freeBytes() / 4;
  const Reply reply = Worker(Device::preferred()).ask({Request::Kind::Open, {}, problem}, 60s);
  EXPECT_THAT(reply.outcome.detail, testing::HasSubstr("more than half of the free memory"));
}

TEST(Worker, ExitsWhenItIsIdle) {
  const auto [channel, socket] = Channel::open();
  Process worker({Worker::path(), std::to_string(kEmulator)}, socket, {STDIN_FILENO});
  const auto start = std::chrono::steady_clock::now();
  alarm(kWorkerIdleTime.count() + 60);
  EXPECT_EQ(worker.wait(), "");
  alarm(0);
  EXPECT_GE(std::chrono::steady_clock::now() - start, kWorkerIdleTime / 2);
}

TEST(Worker, DiesWithItsParentEvenInAnEndlessKernel) {
  // The worker inherits the pipe, which closes when the last who holds it is gone.
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  const pid_t parent = test::inFork([] {
    Worker worker(Device::at(kEmulator));
    const LoweredPlan endless = kernelWith(kEndless);
    ASSERT_TRUE(worker.ask({Request::Kind::Build, {endless}}, 60s).outcome.passed());
    ASSERT_TRUE(worker.ask({Request::Kind::Open, {}, doubling()}, 60s).outcome.passed());
    alarm(1);
    worker.ask({Request::Kind::Measure, {endless}}, 60s);
  });
  close(ends[1]);
  int status = 0;
  waitpid(parent, &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGALRM);
  pollfd closed{reader.number(), POLLHUP, 0};
  EXPECT_EQ(poll(&closed, 1, 30'000), 1);
}

}  // namespace
}  // namespace braze
