// The switches, counters and reports behind the Python package.
#include "frontend/python/operators.h"

#include <torch/csrc/jit/runtime/operator.h>

#include <bit>
#include <memory>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/base/interrupt.h"
#include "frontend/aten/translator.h"
#include "frontend/call/call_log.h"
#include "frontend/call/settings.h"
#include "frontend/enable.h"
#include "runtime/faults.h"
#include "runtime/installation.h"
#include "runtime/options.h"
#include "runtime/replay.h"
#include "runtime/stats.h"
#include "runtime/tune.h"

namespace braze::frontend {
namespace {

using torch::jit::pop;

template <class... Fields>
c10::IValue tupleOf(Fields&&... fields) {
  return c10::ivalue::Tuple::create(Stack{c10::IValue(std::forward<Fields>(fields))...});
}

template <class Range, class Describe>
c10::IValue tupleOfEach(const Range& range, Describe describe) {
  return c10::ivalue::Tuple::create(
      mapped(range, [&](const auto& element) { return c10::IValue(describe(element)); }));
}

void defineSwitches() {
  defineOperator("enable(bool emulate) -> ()", [](Stack& stack) { enable(pop(stack).toBool()); });
  defineOperator("disable() -> ()", [](Stack& /*stack*/) { disable(); });
  defineOperator("warm_up() -> ()", [](Stack& /*stack*/) {
    if (cpuEngine == CpuEngine::PyTorch) warmUpCompiler();
  });
  defineOperator("set_interrupt_source(int address) -> ()", [](Stack& stack) {
    setInterruptSource(std::bit_cast<bool (*)()>(pop(stack).toInt()));
  });
  defineOperator("set_thread_pause(int address) -> ()", [](Stack& stack) {
    threadPause = std::bit_cast<ThreadPause>(pop(stack).toInt());
  });
  defineOperator("stats() -> Any", [](Stack& stack) {
    stack.push_back(tupleOfEach(positions(kCounterNames), [](int i) {
      return tupleOf(std::string(kCounterNames[i]), valueOf(static_cast<Counter>(i)));
    }));
  });
  defineOperator("translated_operators() -> str[]",
                 [](Stack& stack) { stack.emplace_back(aten::translatedOperators()); });
  defineOperator("tune() -> Any", [](Stack& stack) {
    const c10::OperatorHandle report =
        c10::Dispatcher::singleton().findSchemaOrThrow("braze::report_progress", "");
    const TuningProgress end = tune([&](const TuningProgress& progress) {
      Stack arguments = {progress.done, progress.total};
      report.callBoxed(arguments);
    });
    stack.push_back(tupleOf(end.done, end.improved, end.candidates, end.failed));
  });
}

void defineCommands() {
  defineOperator("installation() -> Any", [](Stack& stack) {
    stack.push_back(tupleOfEach(describeInstallation(), [](const InstalledPart& part) {
      return tupleOf(part.name, part.detail, part.works);
    }));
  });
  defineOperator("cache_usage() -> Any", [](Stack& stack) {
    const CacheUsage usage = cacheUsage();
    stack.push_back(tupleOf(usage.folder, usage.entries, usage.bytes, usage.limitBytes));
  });
  defineOperator("clear_cache() -> ()", [](Stack& /*stack*/) { clearCache(); });
  defineOperator("replay(str path) -> str",
                 [](Stack& stack) { stack.back() = runReplay(stack.back().toStringRef()); });
}

/// In the order of the fields of Python's `Kernel`, after its operators.
c10::IValue describeKernel(const KernelReport& report) {
  const GeneratedKernel& kernel = report.kernel;
  const Schedule& schedule = report.segment.schedule;
  return tupleOf(kernel.name, schedule.strategy(), toString(schedule), kernel.source, report.ptx,
                 kernel.blocks, kernel.threads, kernel.clusterBlocks, kernel.sharedBytes,
                 report.registers, report.spilledBytes, report.bytesMoved, report.microseconds,
                 report.floorMicroseconds);
}

void defineCallLog() {
  defineOperator("note_fallback(str[] operators, str reason) -> ()", [](Stack& stack) {
    const std::string reason = pop(stack).toStringRef();
    const c10::IValue operators = pop(stack);
    increment(Counter::Fallbacks);
    increment(Counter::Unfused, count(operators.toListRef()));
    if (CallLog* log = CallLog::active()) {
      for (const c10::IValue& name : operators.toListRef())
        log->unfused.push_back({name.toStringRef(), reason});
    }
  });
  defineOperator("start_log() -> ()", [](Stack& /*stack*/) {
    TORCH_CHECK(CallLog::active() == nullptr, "braze.explain cannot be nested");
    CallLog::active() = new CallLog;
  });
  defineOperator("finish_log(bool timed) -> Any", [](Stack& stack) {
    const bool timed = pop(stack).toBool();
    const std::unique_ptr<CallLog> log(std::exchange(CallLog::active(), nullptr));
    TORCH_CHECK(log != nullptr, "no log was started");
    const auto reports =
        Program::explain(mapped(log->fused, std::mem_fn(&CallLog::Fused::program)), timed);
    const auto describeGroup = [&](int i) {
      return tupleOf(log->fused[i].operators, tupleOfEach(reports[i], describeKernel));
    };
    const auto describeUnfused = [](const CallLog::Unfused& op) {
      return tupleOf(op.name, op.reason);
    };
    stack.push_back(tupleOf(tupleOfEach(positions(reports), describeGroup),
                            tupleOfEach(log->unfused, describeUnfused)));
  });
}

void defineTestHooks() {
  defineOperator("use_reference(bool as_cuda) -> ()", [](Stack& stack) {
    cpuEngine = pop(stack).toBool() ? CpuEngine::ReferenceAsCuda : CpuEngine::Reference;
  });
  defineOperator("reference_runs() -> int",
                 [](Stack& stack) { stack.emplace_back(referenceRuns.load()); });
  defineOperator("inject_fault(str point) -> ()",
                 [](Stack& stack) { injectFault(pop(stack).toStringRef()); });
  defineOperator("take_all_products(bool all) -> ()", [](Stack& stack) {
    options().products = pop(stack).toBool() ? ProductMode::Always : ProductMode::Auto;
  });
  defineOperator("set_least_donated_bytes(int bytes) -> int", [](Stack& stack) {
    stack.back() = leastDonatedBytes.exchange(stack.back().toInt());
  });
  defineOperator("set_replay(str mode) -> ()", [](Stack& stack) {
    options().replay = parseReplayMode(pop(stack).toStringRef());
  });
  defineOperator("set_strict(bool strict) -> ()",
                 [](Stack& stack) { options().strict = pop(stack).toBool(); });
}

bool registerOperators() {
  setWarningHandler([](const std::string& message) { TORCH_WARN(message); });
  defineSwitches();
  defineCommands();
  defineCallLog();
  defineTestHooks();
  return true;
}

[[maybe_unused]] const bool kOperatorsRegistered = registerOperators();

}  // namespace

void defineOperator(const std::string& schema, BoxedCall call) {
  torch::jit::registerOperator(torch::jit::Operator("braze::" + schema,
                                                    torch::jit::Operation(std::move(call)),
                                                    c10::AliasAnalysisKind::CONSERVATIVE));
}

}  // namespace braze::frontend
