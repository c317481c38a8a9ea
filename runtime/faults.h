// What goes wrong at run time, how it is told, and how tests make it happen.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "csrc/base/error.h"

namespace braze {

/// A kernel met an index out of range on the emulator. On a GPU that is a device-side assert.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// A launch failed after an earlier kernel of the call had written an input, so that the call
/// cannot be made again in another way.
class PartialCallError : public Error {
 public:
  using Error::Error;
};

/// Gives `message` to the handler, unless a warning on `subject` has been given before.
void warnOnce(const std::string& subject, const std::string& message);
/// The handler may be called on any thread. The default one, and null, print to standard error.
void setWarningHandler(void (*handler)(const std::string& message));

enum class FaultPoint : uint8_t { None, Translate, Schedule, Lower, Compile, Load, Launch };

/// Makes the point of this lower-case name fail from now on; "none" ends that.
void injectFault(std::string_view point);
/// Throws InternalError if `point` was made to fail.
void passFaultPoint(FaultPoint point);

}  // namespace braze
