#pragma once

#include <string>
#include <vector>

#include "runtime/program.h"

namespace braze::frontend {

struct Instruction;

/// What became of the operators that one thread ran while it was active. `explain` shows it.
struct CallLog {
  struct Fused {
    std::vector<std::string> operators;
    Program program;
  };
  struct Unfused {
    std::string name;
    std::string reason;
  };

  std::vector<Fused> fused;
  std::vector<Unfused> unfused;
  /// Why the latest group was handed back to PyTorch.
  std::string fallbackReason;

  /// Records that PyTorch runs `instruction`, if that moves any data.
  void addUnfused(const Instruction& instruction);

  /// This thread's log, or null.
  static CallLog*& active();
};

}  // namespace braze::frontend
