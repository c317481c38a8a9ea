#include "codegen/device_helpers.h"

#include <cctype>
#include <unordered_map>
#include <vector>

#include "csrc/base/containers.h"

namespace braze {

std::string_view deviceHelperText();  // embedded by the build

namespace {

bool isWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

class HelperLibrary {
 public:
  explicit HelperLibrary(std::string_view text) {
    while (!text.empty()) {
      const size_t end = std::min(text.find("\n\n"), text.size());
      const std::string_view paragraph = text.substr(0, end);
      text.remove_prefix(std::min(text.find_first_not_of('\n', end), text.size()));
      const std::string_view name = paragraph.substr(0, paragraph.find(':'));
      if (!name.starts_with("// ") || !allOf(name.substr(3), isWordCharacter)) continue;
      byName_.emplace(name.substr(3), count(paragraphs_));
      paragraphs_.push_back(paragraph);
    }
    for (const std::string_view paragraph : paragraphs_) uses_.push_back(usedBy(paragraph));
  }

  [[nodiscard]] std::string textFor(std::string_view code) const {
    std::vector<bool> emitted(paragraphs_.size());
    std::string text;
    std::vector<int> used = usedBy(code);
    std::sort(used.begin(), used.end());
    for (const int helper : used) emit(helper, emitted, text);
    return text;
  }

 private:
  [[nodiscard]] std::vector<int> usedBy(std::string_view code) const {
    std::vector<int> used;
    for (size_t at = 0; at < code.size();) {
      if (code.substr(at).starts_with("//")) at = std::min(code.find('\n', at), code.size());
      size_t end = at;
      while (end < code.size() && isWordCharacter(code[end])) ++end;
      if (end > at) {
        const auto found = byName_.find(code.substr(at, end - at));
        if (found != byName_.end()) addUnique(used, found->second);
      }
      at = std::max(end, at + 1);
    }
    return used;
  }

  void emit(int helper, std::vector<bool>& emitted, std::string& text) const {
    if (emitted[helper]) return;
    emitted[helper] = true;
    for (const int other : uses_[helper]) emit(other, emitted, text);
    text.append(paragraphs_[helper]).append("\n\n");
  }

  std::vector<std::string_view> paragraphs_;
  std::vector<std::vector<int>> uses_;
  std::unordered_map<std::string_view, int> byName_;
};

}  // namespace

std::string helpersFor(std::string_view code) {
  static const HelperLibrary library(deviceHelperText());
  return library.textFor(code);
}

}  // namespace braze
