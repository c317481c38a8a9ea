#pragma once

#include <string>
#include <vector>

#include "frontend/call/launcher.h"

namespace braze::frontend {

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

  void addFused(const std::vector<std::string>& operators, const Launcher& launcher) {
    if (launcher.program()) fused.push_back({operators, *launcher.program()});
  }

  /// This thread's log, or null.
  static CallLog*& active() {
    static thread_local CallLog* log = nullptr;
    return log;
  }
};

}  // namespace braze::frontend
