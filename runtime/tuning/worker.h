#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/device.h"
#include "runtime/system/channel.h"
#include "runtime/system/process.h"
#include "runtime/tuning/messages.h"

namespace braze {

/// A worker that has had no request for this long exits.
inline constexpr std::chrono::seconds kWorkerIdleTime{20};

/// The use of a device's tuning worker, which one thread has at a time among all processes that
/// share the cache folder. The worker's process is kept for the next use.
class Worker {
 public:
  /// Waits for its turn. Throws Error if the worker may not or cannot start.
  explicit Worker(Device& device);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// A worker that dies or takes longer than `patience` gives the outcome Crashed or Hung. It is
  /// then ended, and the next request starts a new one, or throws Error if it cannot.
  Reply ask(const Request& request, std::chrono::milliseconds patience);
  /// Whether the process has been given a TuningProblem, and still lives.
  [[nodiscard]] bool isOpen() const { return open_; }

  /// BRAZE_WORKER, or else braze-worker in the folder of Braze's library.
  [[nodiscard]] static std::string path();

 private:
  struct Connection;
  struct Post;

  static Post& postFor(DeviceIndex device);
  void start();
  Reply exchange(const Request& request, std::chrono::milliseconds patience);

  Device& device_;
  Post& post_;
  const std::lock_guard<std::mutex> turn_;
  FileLock turnAmongProcesses_;
  bool open_ = false;
};

}  // namespace braze
