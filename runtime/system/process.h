#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "runtime/system/files.h"

namespace braze {

/// A child process, which is killed if it still runs when this goes away. No shell is involved.
class Process {
 public:
  /// `stream` becomes the child's descriptor of each number in `as`. The entries of `environment`
  /// (NAME=value) take precedence over this process's. Throws Error if it cannot start.
  Process(const std::vector<std::string>& command, const Descriptor& stream,
          const std::vector<int>& as, const std::vector<std::string>& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Waits for its end, and says what went wrong; "" if it exited with 0.
  std::string wait();

 private:
  pid_t id_ = 0;
};

/// Runs `command` and returns what it printed. Throws Error, with that, if it fails.
std::string runCommand(const std::vector<std::string>& command);

}  // namespace braze
