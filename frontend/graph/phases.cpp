// Phases alternate: PyTorch runs the even ones, and each odd one is a group. An instruction starts
// in the first phase of its kind that follows all it depends on.
#include "frontend/graph/phases.h"

#include <ATen/core/function_schema.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <map>
#include <numeric>
#include <utility>

#include "csrc/base/containers.h"

namespace braze::frontend {
namespace {

constexpr int kNone = -1;

bool isGroupPhase(int phase) { return phase % 2 == 1; }

/// Its result is cheaper to keep than its operand is to read again.
bool isReduction(const Instruction& instruction) {
  return instruction.schema != nullptr && instruction.schema->argumentIndexWithName("keepdim");
}

class Arranger {
 public:
  explicit Arranger(const Routine& routine)
      : instructions_(routine.instructions),
        producer_(routine.registers, kNone),
        successors_(instructions_.size()),
        phase_(instructions_.size()) {}

  std::vector<Phase> arrange() {
    int latest = 0;
    for (int i = 0; i < count(instructions_); ++i) {
      phase_[i] = firstPhase(i, latest);
      latest = std::max(latest, phase_[i]);
      for (const Register output : instructions_[i].outputs) {
        if (output != kNoRegister) producer_[output] = i;
      }
    }
    delayUntilNeeded();
    delayWorkOnArguments();
    leaveOutUnusedViews();
    return collect();
  }

 private:
  struct Accesses {
    int writer = kNone;
    std::vector<int> readers;  ///< since that write
  };

  [[nodiscard]] int producerOf(const Operand& operand) const {
    return operand.isLiteral() ? kNone : producer_[operand.source];
  }

  [[nodiscard]] bool isMadeIn(const Operand& operand, int phase) const {
    return producerOf(operand) != kNone && phase_[producerOf(operand)] == phase;
  }

  /// Records what instruction `i` must follow, and returns the last phase of those.
  int link(int i) {
    int last = 0;
    const auto follow = [&](int earlier) {
      if (earlier == kNone) return;
      successors_[earlier].push_back(i);
      last = std::max(last, phase_[earlier]);
    };
    const Instruction& instruction = instructions_[i];
    for (const Operand& input : instruction.inputs) follow(producerOf(input));
    for (size_t bit = 0; bit < accesses_.size(); ++bit) {
      Accesses& accesses = accesses_[bit];
      if ((instruction.writes >> bit & 1) != 0) {
        follow(std::exchange(accesses.writer, i));
        for (const int reader : std::exchange(accesses.readers, {})) follow(reader);
      } else if (((instruction.reads | kEnvironment) >> bit & 1) != 0) {
        follow(accesses.writer);
        accesses.readers.push_back(i);
      }
    }
    return last;
  }

  int firstPhase(int i, int latest) {
    const Instruction& instruction = instructions_[i];
    const auto registers = std::ranges::count(instruction.inputs, false, &Operand::isLiteral);
    int earliest = link(i);
    // A new list stays where it was written, near the appends that fill it.
    if (instruction.role == Role::Plain && registers == 0) earliest = std::max(earliest, latest);
    const int group = earliest | 1;
    const bool standsApart = std::ranges::none_of(
        instruction.inputs, [&](const Operand& input) { return isMadeIn(input, group); });
    // A group would have to key on the numbers that these read, and miss whenever one changes.
    const bool readsOutsideNumbers =
        standsApart && ((instruction.role == Role::Plain && registers > 0) ||
                        (instruction.role == Role::View && registers > 1));
    const bool changesOutsideList = (instruction.writes & kListContents) != 0 &&
                                    instruction.role != Role::Opaque &&
                                    !isMadeIn(instruction.inputs.front(), group);
    const bool outside =
        instruction.role == Role::Opaque || readsOutsideNumbers || changesOutsideList;
    return outside ? earliest + earliest % 2 : group;
  }

  /// The sets of instructions, last phase first, that share a group and some value or effect.
  [[nodiscard]] std::vector<std::vector<int>> components() const {
    std::vector<int> parent(instructions_.size());
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](int i) {
      while (parent[i] != i) i = parent[i] = parent[parent[i]];
      return i;
    };
    std::map<std::pair<int, Register>, int> firstReader;
    for (int i = 0; i < count(instructions_); ++i) {
      if (!isGroupPhase(phase_[i])) continue;
      const auto join = [&](int other) {
        const int target = root(i);
        parent[root(other)] = target;
      };
      for (const int next : successors_[i]) {
        if (phase_[next] == phase_[i]) join(next);
      }
      for (const Operand& input : instructions_[i].inputs) {
        if (input.isLiteral()) continue;
        join(firstReader.try_emplace({phase_[i], input.source}, i).first->second);
      }
    }
    std::map<std::pair<int, int>, std::vector<int>> members;
    for (int i = 0; i < count(instructions_); ++i) {
      if (isGroupPhase(phase_[i])) members[{-phase_[i], root(i)}].push_back(i);
    }
    return mapped(members, [](const auto& entry) { return entry.second; });
  }

  [[nodiscard]] Role strongestRole(const std::vector<int>& members) const {
    return std::ranges::max(mapped(members, [&](int i) { return instructions_[i].role; }));
  }

  /// Moves work whose results are first used much later, such as the cast of a weight, to there.
  void delayUntilNeeded() {
    for (const std::vector<int>& members : components()) {
      if (strongestRole(members) < Role::View) continue;
      const int phase = phase_[members.front()];
      int needed = INT_MAX;
      for (const int i : members) {
        for (const int next : successors_[i]) {
          if (phase_[next] != phase) needed = std::min(needed, phase_[next]);
        }
      }
      if (needed == INT_MAX) continue;
      for (const int i : members) phase_[i] = isGroupPhase(needed) ? needed : needed - 1;
    }
  }

  /// What needs only the routine's arguments, as the recomputation in a backward graph does, is
  /// ready in the first group. Each such instruction moves to where its result is first used.
  void delayWorkOnArguments() {
    std::vector<bool> ready(instructions_.size());
    for (int i = 0; i < count(instructions_); ++i) {
      const Instruction& instruction = instructions_[i];
      // Of what PyTorch runs, only constants and attributes write nothing.
      ready[i] = instruction.writes == 0 && allOf(instruction.inputs, [&](const Operand& input) {
                   return producerOf(input) == kNone || ready[producerOf(input)];
                 });
    }
    for (int i = count(instructions_); i-- > 0;) {
      if (!ready[i] || !isGroupPhase(phase_[i]) || successors_[i].empty()) continue;
      const int first =
          std::ranges::min(successors_[i], {}, [&](int next) { return phase_[next]; });
      const bool onlyReturned =
          instructions_[first].role == Role::Plain && successors_[first].empty();
      if (isGroupPhase(phase_[first]) && !onlyReturned && !isReduction(instructions_[i])) {
        phase_[i] = phase_[first];
      }
    }
  }

  /// A view of an outside tensor that only PyTorch uses is best made by PyTorch.
  void leaveOutUnusedViews() {
    std::vector<bool> computed(instructions_.size());
    for (int i = 0; i < count(instructions_); ++i) {
      computed[i] = instructions_[i].role == Role::Compute ||
                    std::ranges::any_of(instructions_[i].inputs, [&](const Operand& input) {
                      return isMadeIn(input, phase_[i]) && computed[producerOf(input)];
                    });
    }
    for (int i = count(instructions_); i-- > 0;) {
      if (instructions_[i].role != Role::View || computed[i] || !isGroupPhase(phase_[i])) continue;
      if (std::ranges::all_of(successors_[i], [&](int next) { return phase_[next] > phase_[i]; })) {
        ++phase_[i];
      }
    }
  }

  std::vector<Phase> collect() {
    for (const std::vector<int>& members : components()) {
      if (strongestRole(members) == Role::Compute) continue;
      for (const int i : members) ++phase_[i];
    }
    std::map<int, std::vector<int>> byPhase;
    for (int i = 0; i < count(instructions_); ++i) byPhase[phase_[i]].push_back(i);
    return mapped(byPhase, [](const auto& entry) {
      return Phase{isGroupPhase(entry.first), entry.second};
    });
  }

  const std::vector<Instruction>& instructions_;
  std::vector<int> producer_;
  std::vector<std::vector<int>> successors_;
  std::vector<int> phase_;
  std::array<Accesses, std::bit_width(kAllResources)> accesses_;  ///< for each bit of Resources
};

}  // namespace

std::vector<Phase> arrangeInPhases(const Routine& routine) { return Arranger(routine).arrange(); }

}  // namespace braze::frontend
