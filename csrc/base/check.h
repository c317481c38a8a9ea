// Includes fmt, so only source files outside frontend/ may include this.
#pragma once

#include <fmt/core.h>

#include <utility>

#include "csrc/base/error.h"

namespace braze {

template <class Exception = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(fmt::format(message, std::forward<Args>(args)...));
}

template <class Exception = Error, class... Args>
void check(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) fail<Exception>(message, std::forward<Args>(args)...);
}

}  // namespace braze
