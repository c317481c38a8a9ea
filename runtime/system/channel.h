#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/system/files.h"

namespace braze {

/// One end of a pair of local sockets, which carries whole messages.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// This end, and the socket for the other.
  [[nodiscard]] static std::pair<Channel, Descriptor> open();

  /// A message to an end that is closed is lost.
  void send(std::string_view message) const;
  /// Nothing if the other end is closed, or stays silent for `patience`.
  [[nodiscard]] std::optional<std::string> receive(std::chrono::milliseconds patience) const;
  /// Whether the other end is closed, or closes within `patience`.
  [[nodiscard]] bool closes(std::chrono::milliseconds patience) const;

 private:
  [[nodiscard]] bool fill(void* to, size_t bytes, std::chrono::milliseconds patience) const;

  Descriptor socket_;
};

}  // namespace braze
