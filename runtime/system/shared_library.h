#pragma once

#include <string>
#include <vector>

namespace braze {

class SharedLibrary {
 public:
  /// Opens the first of `names` that opens. Throws Error if none does.
  explicit SharedLibrary(const std::vector<std::string>& names);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  /// Throws Error if there is no such symbol.
  template <class Pointer>
  [[nodiscard]] Pointer find(const std::string& symbol) const {
    return reinterpret_cast<Pointer>(addressOf(symbol));
  }

 private:
  [[nodiscard]] void* addressOf(const std::string& symbol) const;

  void* handle_ = nullptr;
};

/// The path of the program or library that holds `address`.
[[nodiscard]] std::string fileHolding(const void* address);

}  // namespace braze

#define BRAZE_QUOTE(text) #text
/// Declares a member that points to the function `name` of the member `library`. CUDA's headers
/// rename functions by macros, which this follows.
#define BRAZE_IMPORT(name) \
  decltype(&::name) name = library.find<decltype(&::name)>(BRAZE_QUOTE(name))
