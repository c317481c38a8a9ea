#pragma once

#include <filesystem>
#include <functional>

#include "runtime/system/shared_library.h"
#include "test/mock_driver/state.h"
#include "test/support/processes.h"

namespace braze::test {

/// Runs `body` in a process that has the mock in place of the driver.
inline void withMock(const std::function<void(MockDriver&)>& body) {
  inNewProcess([&] {
    const auto folder = std::filesystem::canonical("/proc/self/exe").parent_path();
    const SharedLibrary library({folder / "libbraze_mock_driver.so"});
    body(*library.find<MockDriver*>("mockDriver"));
  });
}

}  // namespace braze::test
