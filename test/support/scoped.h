// Changes to the process that last for one test.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "runtime/faults.h"
#include "runtime/options.h"
#include "runtime/system/files.h"

namespace braze::test {

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), /*overwrite=*/1);
  }
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// An empty disk cache. All options are put back afterwards.
class ScopedCache {
 public:
  ScopedCache() { options().cacheFolder = folder_.path(); }
  ~ScopedCache() { options() = before_; }

  [[nodiscard]] const std::string& path() const { return folder_.path(); }

 private:
  const Options before_ = options();
  const TemporaryFolder folder_;
};

class ScopedWarnings {
 public:
  ScopedWarnings() {
    messages.clear();
    setWarningHandler([](const std::string& message) { messages.push_back(message); });
  }
  ~ScopedWarnings() { setWarningHandler(nullptr); }

  inline static std::vector<std::string> messages;
};

}  // namespace braze::test
