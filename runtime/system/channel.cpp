#include "runtime/system/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace braze {

std::pair<Channel, Descriptor> Channel::open() {
  std::array<int, 2> ends{};
  checkSystem(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
              "make a socket");
  return {Channel(Descriptor(ends[0])), Descriptor(ends[1])};
}

void Channel::send(std::string_view message) const {
  const size_t size = message.size();
  const std::string framed =
      std::string(reinterpret_cast<const char*>(&size), sizeof(size)).append(message);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket_.number(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return;
    rest.remove_prefix(sent);
  }
}

std::optional<std::string> Channel::receive(std::chrono::milliseconds patience) const {
  size_t size = 0;
  if (!fill(&size, sizeof(size), patience)) return std::nullopt;
  std::string message(size, '\0');
  if (!fill(message.data(), size, patience)) return std::nullopt;
  return message;
}

bool Channel::closes(std::chrono::milliseconds patience) const {
  return socket_.await(POLLRDHUP, patience);
}

bool Channel::fill(void* to, size_t bytes, std::chrono::milliseconds patience) const {
  for (size_t filled = 0; filled < bytes;) {
    if (!socket_.await(POLLIN, patience)) return false;
    const ssize_t got =
        TEMP_FAILURE_RETRY(read(socket_.number(), static_cast<char*>(to) + filled, bytes - filled));
    if (got <= 0) return false;
    filled += got;
  }
  return true;
}

}  // namespace braze
