#include "runtime/tuning/testbed.h"

#include <chrono>
#include <cmath>
#include <random>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"

namespace braze {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kGuardBytes = 16384;
constexpr int64_t kSlotAlignment = 512;
constexpr uint8_t kPoison = 0xff;

/// The positions of the sets. Candidates are checked on the first of the rotating ones.
constexpr int64_t kSeeded = 0;
constexpr int64_t kExpected = 1;
constexpr int64_t kRotating = 2;

/// The rotating sets fill the L2 cache this often, unless they are so small that real use would
/// find them in it too.
constexpr int64_t kCacheFills = 4;
constexpr int64_t kMostRotatingSets = 64;
constexpr int64_t kLeastCallsPerReplay = 4;
/// A candidate this slow is timed by one call, for which the cost of a replay does not matter.
constexpr auto kSlow = std::chrono::milliseconds(3);

/// Inputs repeat after this many elements. It is prime, so no tile or row is in step with it.
constexpr int64_t kPeriod = 16381;

/// Floats have a mean, so that no sum is all rounding error.
std::vector<std::byte> seededElements(DataType dtype, int64_t elements, int64_t indexLimit,
                                      bool positive, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> real(positive ? 0.125 : -1, positive ? 0.875 : 1.5);
  const auto highest = static_cast<int64_t>(std::min(highestFinite(dtype), 0x1p62));
  std::uniform_int_distribution<int64_t> index(0, std::min(indexLimit - 1, highest));
  std::vector<std::byte> bytes(elements * sizeOf(dtype));
  for (int64_t i = 0; i < elements; ++i) {
    storeElement(&bytes[i * sizeOf(dtype)], dtype,
                 isFloating(dtype) ? Number(real(random)) : Number(index(random)));
  }
  return bytes;
}

/// Some stretches of a tensor, spread evenly over it.
std::vector<double> sample(Device& device, const std::byte* data, const TensorSpan& operand) {
  constexpr int64_t kStretches = 8;
  constexpr int64_t kElementsEach = 1024;
  const int size = sizeOf(operand.dtype);
  const int64_t elements = operand.bytes / size;
  const int64_t step = std::max(ceilDiv(elements, kStretches), kElementsEach);
  std::vector<double> values;
  for (int64_t first = 0; first < elements; first += step) {
    std::vector<std::byte> bytes(std::min(kElementsEach, elements - first) * size);
    device.copy(bytes.data(), data + first * size, std::ssize(bytes));
    for (size_t at = 0; at < bytes.size(); at += size) {
      values.push_back(numberAs<double>(loadElement(&bytes[at], operand.dtype)));
    }
  }
  return values;
}

std::vector<KernelFacts> factsOf(const LoweredPlan& plan, const LaunchPlan& launches) {
  std::vector<KernelFacts> facts;
  for (int i = 0; i < count(plan.kernels); ++i) {
    const LaunchShape& shape = plan.kernels[i].shape;
    facts.push_back({plan.kernels[i].code.name, launches.kernel(i).registers(),
                     launches.kernel(i).localBytes(), shape.blocks, shape.threads,
                     shape.sharedBytes});
  }
  return facts;
}

/// A kernel's fault, unlike a refused launch, makes every later call fail.
bool isAlive(Device& device) {
  try {
    device.synchronize();
    return true;
  } catch (const InternalError&) {
    return false;
  }
}

}  // namespace

Testbed::Testbed(TuningProblem problem, Device& device)
    : problem_(std::move(problem)), device_(device), comparer_(device) {
  setBytes_ = kGuardBytes;
  for (const auto* operands : {&problem_.inputs, &problem_.outputs}) {
    for (const TensorSpan& operand : *operands) {
      check(operand.bytes >= 0 && operand.bytes < (int64_t{1} << 44), "a tensor is too large");
      // No more aligned than promised, unless that is as good as an allocator's.
      slots_.push_back({operand, setBytes_ + operand.alignment % kMaxAlignment});
      setBytes_ = roundUp(slots_.back().offset + operand.bytes, kSlotAlignment) + kGuardBytes;
    }
  }
  rotatingSets_ = std::clamp<int64_t>(
      ceilDiv(kCacheFills * device.description().l2Bytes, setBytes_), 2, kMostRotatingSets);
  sets_ = allocate((kRotating + rotatingSets_) * setBytes_);

  const LaunchPlan reference(problem_.reference, device);
  check(reference.fits(), "the reference does not fit on the device");
  for (const bool positive : {false, true}) {
    fillInputs(positive);
    runAfresh(reference, problem_.reference.scratchBytes, set(kExpected));
    if (surveyResults()) break;
  }
  for (int64_t i = 0; i < rotatingSets_; ++i) {
    device.copy(set(kRotating + i), set(kSeeded), setBytes_);
  }
}

std::byte* Testbed::set(int64_t position) const { return sets_.get() + position * setBytes_; }

std::shared_ptr<std::byte> Testbed::allocate(int64_t bytes) const {
  const int64_t held = sets_ ? (kRotating + rotatingSets_) * setBytes_ : 0;
  check(held + bytes <= (held + device_.freeBytes()) / 2,
        "it would take {} MB, which is more than half of the free memory", (held + bytes) >> 20);
  return device_.allocate(bytes);
}

void Testbed::fillInputs(bool positive) {
  device_.fill(set(kSeeded), kPoison, setBytes_);
  for (size_t i = 0; i < problem_.inputs.size(); ++i) {
    const TensorSpan& input = slots_[i].operand;
    const int64_t elements = std::min(kPeriod, input.bytes / sizeOf(input.dtype));
    const auto period = seededElements(input.dtype, elements, problem_.indexLimit, positive, i);
    std::byte* data = set(kSeeded) + slots_[i].offset;
    device_.copy(data, period.data(), std::ssize(period));
    for (int64_t filled = std::ssize(period); filled < input.bytes; filled *= 2) {
      device_.copy(data + filled, data, std::min(filled, input.bytes - filled));
    }
  }
}

bool Testbed::surveyResults() {
  bool allNumbers = true;
  for (Slot& slot : slots_) {
    if (!slot.operand.written || !isFloating(slot.operand.dtype)) continue;
    const std::vector<double> values = sample(device_, set(kExpected) + slot.offset, slot.operand);
    double squares = 0;
    for (const double value : values) {
      allNumbers = allNumbers && !std::isnan(value);
      if (std::isfinite(value)) squares += value * value;
    }
    slot.typicalSize = std::sqrt(squares / std::max(count(values), 1));
  }
  return allNumbers;
}

void Testbed::run(const LaunchPlan& launches, std::byte* arguments, void* stream) const {
  const auto pointers =
      mapped(slots_, [&](const Slot& s) -> void* { return arguments + s.offset; });
  // It serves as a probability, a scale or an exponent; as an integer it is 0, which is an index.
  const std::vector<Number> scalars(problem_.scalars, 0.375);
  const bool launched =
      launches.run({.inputs = std::span(pointers).first(problem_.inputs.size()),
                    .outputs = std::span(pointers).subspan(problem_.inputs.size()),
                    .scalars = scalars,
                    .allocateScratch = [&](int64_t) { return scratch_.get() + kGuardBytes; },
                    .random = {.seed = 1},
                    .stream = stream});
  check(launched, "the driver refused a cooperative launch");
}

void Testbed::runAfresh(const LaunchPlan& launches, int64_t scratchBytes, std::byte* arguments) {
  const int64_t guarded = roundUp(scratchBytes, 8) + 2 * kGuardBytes;
  if (guarded > scratchRoom_) {
    scratch_.reset();
    scratchRoom_ = 0;
    scratch_ = allocate(guarded);
    scratchRoom_ = guarded;
  }
  device_.fill(scratch_.get(), kPoison, guarded);
  device_.copy(arguments, set(kSeeded), setBytes_);
  run(launches, arguments, nullptr);
  device_.synchronize();
}

Outcome Testbed::judge(int64_t scratchBytes) const {
  const std::byte* poison = set(kSeeded);
  std::vector<Comparison> untouched = {
      {poison, scratch_.get(), kGuardBytes},
      {poison, scratch_.get() + kGuardBytes + roundUp(scratchBytes, 8), kGuardBytes}};
  std::vector<Comparison> results;
  int64_t done = 0;
  const auto stretchTo = [&](int64_t end) {
    const int64_t begin = std::exchange(done, end);
    return Comparison{set(kExpected) + begin, set(kRotating) + begin, end - begin};
  };
  for (const auto& [operand, offset, typicalSize] : slots_) {
    if (!operand.written) continue;
    untouched.push_back(stretchTo(offset / 8 * 8));
    Comparison& result = results.emplace_back(stretchTo(roundUp(offset + operand.bytes, 8)));
    result.dtype = operand.dtype;
    result.tolerance = operand.tolerance;
    result.typicalSize = typicalSize;
  }
  untouched.push_back(stretchTo(setBytes_));

  if (comparer_.firstFailure(untouched)) return {Outcome::Kind::StrayWrite};
  if (const auto wrong = comparer_.firstFailure(results)) {
    return {Outcome::Kind::WrongResult, fmt::format("result {} differs", *wrong)};
  }
  return {};
}

double Testbed::time(const LaunchPlan& launches, int64_t calls, int replays) const {
  std::vector<double> times = device_.time(
      [&](void* stream) {
        for (int64_t i = 0; i < calls; ++i)
          run(launches, set(kRotating + i % rotatingSets_), stream);
      },
      replays);
  std::sort(times.begin(), times.end());
  return times[(replays - 1) / 2] / static_cast<double>(calls);
}

Outcome Testbed::measure(const LoweredPlan& plan, Timing timing) {
  Outcome::Kind blame = Outcome::Kind::CompileFailed;
  try {
    const LaunchPlan launches(plan, device_);
    if (!launches.fits()) return {Outcome::Kind::Unfit, "the device cannot hold the launch"};
    blame = Outcome::Kind::LaunchFailed;
    const auto start = Clock::now();
    runAfresh(launches, plan.scratchBytes, set(kRotating));
    const bool slow = Clock::now() - start > kSlow;

    Outcome outcome = judge(plan.scratchBytes);
    outcome.kernels = factsOf(plan, launches);
    if (!outcome.passed()) return outcome;
    const int64_t calls = slow ? 1 : roundUp(kLeastCallsPerReplay, rotatingSets_);
    outcome.microseconds = time(launches, calls, timing == Timing::Rough ? 2 : 9);
    return outcome;
  } catch (const std::exception& error) {
    return {isAlive(device_) ? blame : Outcome::Kind::Crashed, error.what()};
  }
}

double measureCopySpeed(Device& device) {
  constexpr int kCopies = 16;
  const int64_t bytes = std::min(8 * device.description().l2Bytes, device.freeBytes() / 4);
  const auto memory = device.allocate(2 * bytes);
  const auto copy = [&](int times) {
    const auto start = Clock::now();
    for (int i = 0; i < times; ++i) device.copy(memory.get() + bytes, memory.get(), bytes);
    device.synchronize();
    return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  };
  copy(kCopies);
  return static_cast<double>(2 * bytes * kCopies) / copy(kCopies);
}

}  // namespace braze
