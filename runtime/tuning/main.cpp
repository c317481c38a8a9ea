// braze-worker DEVICE: answers the requests that come over the socket on its standard input. It
// runs untried kernels, so that their faults cannot reach the user's process.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <thread>

#include "csrc/base/error.h"
#include "runtime/tuning/testbed.h"
#include "runtime/tuning/worker.h"

namespace braze {
namespace {

class Server {
 public:
  explicit Server(DeviceIndex device) : index_(device) {}

  Reply answer(const Request& request) {
    Device& device = Device::at(index_);
    switch (request.kind) {
      case Request::Kind::Greet: return greet(device);
      case Request::Kind::Build: build(request.plans, device); break;
      case Request::Kind::Open: testbed_.emplace(request.problem, device); break;
      case Request::Kind::Measure: return {measure(request)};
      case Request::Kind::Close: testbed_.reset(); break;
      case Request::Kind::CopySpeed: return {.bytesPerMicrosecond = measureCopySpeed(device)};
    }
    return {};
  }

 private:
  /// The context is made while the first kernels compile.
  static Reply greet(Device& device) {
    std::thread([&device] {
      try {
        device.synchronize();
      } catch (const InternalError&) {
        // The first request that needs the context reports why there is none.
        return;
      }
    }).detach();
    return {.identity = device.identity()};
  }

  static void build(std::vector<LoweredPlan> plans, Device& device) {
    plans.push_back({.kernels = {{.code = Comparer::code()}}});
    buildKernels(plans, device);
  }

  Outcome measure(const Request& request) {
    if (!testbed_) throw Error("no problem is open");
    return testbed_->measure(request.plans.at(0), request.timing);
  }

  const DeviceIndex index_;
  std::optional<Testbed> testbed_;
};

/// Ends the process with its parent, even while a kernel hangs. A forked copy of the parent may
/// keep the socket open.
[[noreturn]] void watchParent(const Channel& channel, pid_t parent) {
  while (getppid() == parent && !channel.closes(std::chrono::milliseconds(200))) {
  }
  _exit(EXIT_SUCCESS);
}

[[noreturn]] void serve(DeviceIndex device) {
  const rlimit noCoreFiles{0, 0};
  setrlimit(RLIMIT_CORE, &noCoreFiles);
  // An interrupt at the terminal is for the parent to act on.
  std::signal(SIGINT, SIG_IGN);

  const Channel channel{Descriptor(STDIN_FILENO)};
  std::thread(watchParent, std::cref(channel), getppid()).detach();
  Server server(device);
  while (const auto request = channel.receive(kWorkerIdleTime)) {
    Reply reply;
    try {
      reply = server.answer(decode<Request>(*request));
    } catch (const std::exception& error) {
      // The context may be lost, so the parent is told to start afresh.
      reply.outcome = {Outcome::Kind::Crashed, error.what()};
    }
    channel.send(encode(reply));
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace braze

int main(int argc, char** argv) {
  if (argc == 2) braze::serve(std::atoi(argv[1]));
  std::fputs("This is Braze's tuning worker, which braze.tune() starts.\n", stderr);
  return EXIT_FAILURE;
}
