#pragma once

#include <string>
#include <string_view>

namespace braze {

/// The paragraphs of codegen/device/*.cuh that `code` uses, directly or through each other. A
/// paragraph starts with `// name: ...`, and is used if that name occurs.
[[nodiscard]] std::string helpersFor(std::string_view code);

}  // namespace braze
