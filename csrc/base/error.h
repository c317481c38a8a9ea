#pragma once

#include <stdexcept>

namespace braze {

/// The caller asked for something that has no meaning: shapes that do not match, a bad axis.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A schedule is illegal. The message gives the reason.
class ScheduleError : public Error {
 public:
  using Error::Error;
};

/// Braze itself went wrong.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace braze
