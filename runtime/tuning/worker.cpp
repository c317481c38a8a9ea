#include "runtime/tuning/worker.h"

#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <filesystem>
#include <map>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/interrupt.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/disk_cache.h"
#include "runtime/options.h"
#include "runtime/system/shared_library.h"

namespace braze {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kStartPatience{60};

std::vector<std::string> environmentFor(const Device& device) {
  std::vector<std::string> variables = {
      "BRAZE_CACHE_DIR=" + options().cacheFolder,
      fmt::format("BRAZE_CACHE_MB={}", options().cacheBytes >> 20)};
  if (device.index() != kEmulator) variables.push_back("BRAZE_NVRTC=" + nvrtcPath());
  return variables;
}

}  // namespace

struct Worker::Connection {
  Connection(const Device& device, std::pair<Channel, Descriptor> ends)
      : channel(std::move(ends.first)),
        process({path(), std::to_string(device.index())}, ends.second, {STDIN_FILENO},
                environmentFor(device)) {}

  /// Not if it may be about to exit, or if this process is a forked copy of its parent.
  [[nodiscard]] bool isUsable() const {
    return parent == getpid() && cacheFolder == options().cacheFolder &&
           Clock::now() - lastUse < kWorkerIdleTime / 2 && !channel.closes({});
  }

  const Channel channel;
  Process process;
  const pid_t parent = getpid();
  const std::string cacheFolder = options().cacheFolder;
  Clock::time_point lastUse = Clock::now();
};

struct Worker::Post {
  std::mutex mutex;
  std::unique_ptr<Connection> connection;
};

Worker::Post& Worker::postFor(DeviceIndex device) {
  static std::mutex mutex;
  static auto* const posts = new std::map<DeviceIndex, Post>;
  const std::lock_guard lock(mutex);
  return (*posts)[device];
}

Worker::Worker(Device& device)
    : device_(device),
      post_(postFor(device.index())),
      turn_(post_.mutex),
      turnAmongProcesses_(device.index() == kEmulator ? ""
                                                      : cachePath(device.identity() + ".lock")) {
  const std::string obstacle = device.sharingObstacle();
  check(obstacle.empty(), "{}", obstacle);
  start();
}

Worker::~Worker() {
  if (open_ && std::uncaught_exceptions() > 0) {
    post_.connection.reset();
    return;
  }
  const DeferredInterrupt deferred;
  if (open_) exchange({Request::Kind::Close}, kStartPatience);
}

std::string Worker::path() {
  if (const char* chosen = std::getenv("BRAZE_WORKER")) return chosen;
  return std::filesystem::path(fileHolding(&kStartPatience)).replace_filename("braze-worker");
}

void Worker::start() {
  if (post_.connection && post_.connection->isUsable()) return;
  open_ = false;
  post_.connection.reset();
  post_.connection = std::make_unique<Connection>(device_, Channel::open());
  const Reply greeting = exchange({Request::Kind::Greet}, kStartPatience);
  if (greeting.outcome.passed() && greeting.identity == device_.identity()) return;
  post_.connection.reset();
  fail("the tuning worker does not start: {}",
       greeting.outcome.passed() ? "it sees other devices" : greeting.outcome.detail);
}

Reply Worker::ask(const Request& request, std::chrono::milliseconds patience) {
  start();
  Reply reply = exchange(request, patience);
  if (request.kind == Request::Kind::Open) open_ = reply.outcome.passed();
  return reply;
}

Reply Worker::exchange(const Request& request, std::chrono::milliseconds patience) {
  // If the wait is interrupted, the worker goes with its unanswered request.
  std::unique_ptr<Connection> owned = std::move(post_.connection);
  const bool wasOpen = std::exchange(open_, false);
  Connection& connection = *owned;
  connection.channel.send(encode(request));
  Reply reply;
  if (const auto answer = connection.channel.receive(patience)) {
    reply = decode<Reply>(*answer);
  } else if (connection.channel.closes({})) {
    reply.outcome = {Outcome::Kind::Crashed, connection.process.wait()};
  } else {
    reply.outcome = {Outcome::Kind::Hung, fmt::format("no answer in {} ms", patience.count())};
  }
  connection.lastUse = Clock::now();
  if (reply.outcome.kind != Outcome::Kind::Crashed && reply.outcome.kind != Outcome::Kind::Hung) {
    post_.connection = std::move(owned);
    open_ = wasOpen;
  }
  return reply;
}

}  // namespace braze
