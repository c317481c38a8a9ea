#include "frontend/executable/piece_graph.h"

#include <ATen/record_function.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>

#include <map>
#include <mutex>
#include <sstream>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/autocast_state.h"
#include "frontend/call/settings.h"

namespace braze::frontend {
namespace {

/// The call that was recorded has given its warnings.
class IgnoredWarnings final : public c10::WarningHandler {
 public:
  void process(const c10::Warning& /*warning*/) override {}
};

std::string describe(const GraphNode& node, const std::vector<Differences::Word>& words) {
  std::ostringstream out;
  out << "a launch with " << node.bytes.size()
      << " bytes of arguments changes in ways that no address explains:";
  for (const Differences::Word& word : words) {
    out << std::dec << " at " << word.offset << std::hex << " from 0x" << word.first << " to 0x"
        << word.second << ";";
  }
  return out.str();
}

/// Compares two dry runs of a piece, and makes a graph of the first.
class GraphBuilder {
 public:
  GraphBuilder(Executable& executable, Piece piece, DryRun first, DryRun second)
      : executable_(executable),
        result_{piece},
        first_(std::move(first)),
        second_(std::move(second)),
        relocations_(first_.graph.nodes.size()) {}

  PieceGraph build(const HostMemory& host, Obstacles& obstacles) && {
    for (int i = 0; i < count(first_.steps); ++i) {
      const Step& step = executable_.steps[result_.piece.begin + i];
      if (const auto reason = relocateStep(i, host))
        obstacles.try_emplace(step.instruction, step.name + ": " + *reason);
    }
    if (!obstacles.empty()) return {};
    result_.memory = planMemory(executable_, result_.piece);
    bindBases();
    result_.graph = std::make_unique<CudaGraph>(std::move(first_.graph), std::move(relocations_));
    return std::move(result_);
  }

 private:
  /// Returns why the step cannot be replayed, if it cannot.
  std::optional<std::string> relocateStep(int position, const HostMemory& host) {
    const DryRun::StepNotes& first = first_.steps[position];
    const DryRun::StepNotes& second = second_.steps[position];
    const auto begin = [&](const DryRun& run) {
      return position == 0 ? 0 : run.steps[position - 1].endNode;
    };
    const int firstNode = begin(first_);
    const int nodes = first.endNode - firstNode;
    if (second.endNode - begin(second_) != nodes ||
        !std::ranges::equal(first.placements, second.placements, {}, &DryRun::Placement::bytes,
                            &DryRun::Placement::bytes)) {
      return "its work depends on addresses";
    }
    std::vector<Probe> probes;
    for (int i = 0; i < count(first.placements); ++i) {
      probes.push_back({count(seen_), first.placements[i].value, second.placements[i].value,
                        first.placements[i].bytes});
      seen_.push_back(
          {first.placements[i].base, result_.piece.begin + position, first.placements[i].bytes});
    }
    for (int i = 0; i < nodes; ++i) {
      const GraphNode& node = first_.graph.nodes[firstNode + i];
      const GraphNode& twin = second_.graph.nodes[begin(second_) + i];
      if (!node.staysOnDevice()) return "it involves the host";
      if (!node.isLike(twin)) return "its work depends on addresses";
      Differences differences = compareArguments(node.bytes, twin.bytes, probes, host);
      if (!differences.unexplained.empty()) return describe(node, differences.unexplained);
      for (const Relocation& relocation : differences.relocations)
        makeBufferIfTemporary(seen_[relocation.base]);
      relocations_[firstNode + i] = std::move(differences.relocations);
    }
    const Step& step = executable_.steps[result_.piece.begin + position];
    if (step.kernels) addKernels(step, first.scalars, firstNode, nodes);
    return std::nullopt;
  }

  void addKernels(const Step& step, const std::vector<ScalarParameter>& scalars, int firstNode,
                  int nodes) {
    result_.launches += nodes;
    result_.randomStreams += step.kernels->randomStreams();
    for (const ScalarParameter& scalar : scalars) {
      if (step.scalars[scalar.scalar].leaf < 0) continue;
      const int node = firstNode + scalar.kernel;
      const GraphNode::Parameter& parameter =
          first_.graph.nodes[node].parameters.at(scalar.parameter);
      relocations_[node].push_back({parameter.offset, count(seen_), 0, parameter.bytes});
      seen_.push_back({base::Scalar{step.scalars[scalar.scalar], scalar.dtype}});
    }
  }

  struct Seen {
    Base base;
    int step = 0;
    int64_t bytes = 0;
  };

  /// So a workspace that no kernel is given takes no memory.
  void makeBufferIfTemporary(Seen& seen) {
    if (!std::holds_alternative<base::Temporary>(seen.base)) return;
    seen.base = base::Buffer{count(executable_.buffers)};
    executable_.buffers.push_back({seen.bytes, seen.step, seen.step});
  }

  /// Makes the relocations refer to the few values that a launch has to find.
  void bindBases() {
    std::map<int, int64_t> offsets;
    for (const MemoryPlan::Slot& slot : result_.memory.arena) offsets[slot.buffer] = slot.offset;
    std::map<std::pair<size_t, int>, int> bound;
    for (std::vector<Relocation>& ofNode : relocations_) {
      for (Relocation& relocation : ofNode) {
        Base base = seen_[relocation.base].base;
        if (const auto* buffer = std::get_if<base::Buffer>(&base);
            buffer != nullptr && offsets.contains(buffer->index)) {
          relocation.addend += offsets[buffer->index];
          base = base::Arena{};
        }
        const int which =
            std::visit(Overloaded{[](const base::Buffer& buffer) { return buffer.index; },
                                  [](Workspace workspace) { return static_cast<int>(workspace); },
                                  [&](const base::Scalar& /*scalar*/) { return relocation.base; },
                                  [](const auto& /*only*/) { return 0; }},
                       base);
        const auto [entry, isNew] = bound.try_emplace({base.index(), which}, count(result_.bases));
        if (isNew) result_.bases.push_back(base);
        relocation.base = entry->second;
      }
    }
  }

  Executable& executable_;
  PieceGraph result_;
  DryRun first_;
  DryRun second_;
  std::vector<std::vector<Relocation>> relocations_;  ///< for each node
  std::vector<Seen> seen_;
};

std::vector<std::optional<DryRun>> dryRunTwice(const Executable& executable,
                                               const std::vector<Piece>& pieces,
                                               StandInMemory& memory, Obstacles& obstacles) {
  const at::DisableRecordFunctionGuard unprofiled;
  IgnoredWarnings ignored;
  const c10::WarningUtils::WarningHandlerGuard quiet(&ignored);
  const auto restoreCache =
      c10::make_scope_exit([enabled = at::autocast::is_autocast_cache_enabled()] {
        at::autocast::set_autocast_cache_enabled(enabled);
      });
  at::autocast::set_autocast_cache_enabled(false);
  std::vector<std::optional<DryRun>> runs;
  const auto work = [&] {
    static std::mutex capturing;
    const std::lock_guard lock(capturing);
    for (const Piece& piece : pieces) {
      for (const bool isSecond : {false, true}) {
        memory.restart(isSecond);
        runs.push_back(dryRun(executable, piece, memory, obstacles));
      }
    }
  };
  if (const auto pause = threadPause.load()) {
    pause(work);
  } else {
    work();
  }
  return runs;
}

}  // namespace

std::vector<PieceGraph> captureInPieces(Executable& executable, Obstacles& obstacles) {
  const std::vector<Piece> pieces = cutIntoPieces(executable);
  if (executable.device.is_cpu()) {
    return mapped(pieces, [&](Piece piece) {
      return PieceGraph{piece, planMemory(executable, piece)};
    });
  }
  const c10::cuda::CUDAGuard guard(executable.device);
  StandInMemory memory(executable);
  std::vector<std::optional<DryRun>> runs = dryRunTwice(executable, pieces, memory, obstacles);
  const HostMemory host;
  std::vector<PieceGraph> graphs;
  for (size_t i = 0; i < pieces.size(); ++i) {
    std::optional<DryRun>& first = runs[2 * i];
    std::optional<DryRun>& second = runs[2 * i + 1];
    if (first && second)
      graphs.push_back(GraphBuilder(executable, pieces[i], *std::move(first), *std::move(second))
                           .build(host, obstacles));
  }
  return graphs;
}

}  // namespace braze::frontend
