#include "runtime/system/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

std::vector<char*> pointersTo(const std::vector<std::string>& words) {
  return mapped(words, [](const std::string& word) { return const_cast<char*>(word.c_str()); });
}

}  // namespace

Process::Process(const std::vector<std::string>& command, const Descriptor& stream,
                 const std::vector<int>& as, const std::vector<std::string>& environment) {
  std::vector<char*> arguments = pointersTo(command);
  arguments.push_back(nullptr);
  std::vector<char*> variables = pointersTo(environment);
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int number : as) posix_spawn_file_actions_adddup2(&actions, stream.number(), number);
  const int error =
      posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  check(error == 0, "cannot start {}: {}", command[0], std::strerror(error));
}

Process::~Process() {
  // A forked copy of this process is not the child's parent, and must leave it alone.
  if (id_ == 0 || waitpid(id_, nullptr, WNOHANG) != 0) return;
  kill(id_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

std::string Process::wait() {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
  id_ = 0;
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("exit status {}", WEXITSTATUS(status));
}

std::string runCommand(const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  checkSystem(pipe2(ends.data(), O_CLOEXEC) == 0, "make a pipe");
  const Descriptor reader(ends[0]);
  Process process(command, Descriptor(ends[1]), {STDOUT_FILENO, STDERR_FILENO});
  std::string output = reader.readAll();
  const std::string fault = process.wait();
  check(fault.empty(), "{} failed ({}):\n{}", command[0], fault, output);
  return output;
}

}  // namespace braze
