#include "runtime/system/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "csrc/base/check.h"

namespace braze {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  std::string firstReason;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (firstReason.empty()) firstReason = dlerror();
  }
  throw Error(firstReason);
}

SharedLibrary::~SharedLibrary() { dlclose(handle_); }

void* SharedLibrary::addressOf(const std::string& symbol) const {
  void* address = dlsym(handle_, symbol.c_str());
  if (address == nullptr) fail("a library is too old or damaged: it has no {}", symbol);
  return address;
}

std::string fileHolding(const void* address) {
  Dl_info info;
  link_map* module = nullptr;
  check(dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0,
        "no loaded file holds the address");
  return std::filesystem::canonical(*module->l_name != '\0' ? module->l_name : "/proc/self/exe");
}

}  // namespace braze
