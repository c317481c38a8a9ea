// The one description of each kind of node's text, which both the printer and the parser follow.
#pragma once

#include <array>
#include <string_view>
#include <type_traits>
#include <variant>

#include "csrc/ir/node.h"

namespace braze {

/// The word for each alternative of Op. An elementwise node goes by the name of its operation.
inline constexpr std::array<std::string_view, std::variant_size_v<Op>> kKindNames = {
    "input",  "scalar",    "constant", "size",      "iota",  "random",
    "",       "broadcast", "permute",  "reshape",   "slice", "pad",
    "concat", "gather",    "reduce",   "component", "scan"};

/// Calls `field(label, member)` for the members of `kind`, in the order of the text. A bool member
/// appears as its label if it is set.
template <class Kind, class Field>
void forEachField(Kind& kind, Field& field) {
  using Plain = std::remove_const_t<Kind>;
  if constexpr (requires { kind.combiner; }) field("", kind.combiner);
  if constexpr (requires { kind.value; }) field("", kind.value);
  if constexpr (requires { kind.source; }) field("", kind.source);
  if constexpr (requires { kind.result; }) field("", kind.result);
  if constexpr (requires { kind.stream; }) field("stream", kind.stream);
  if constexpr (requires { kind.axis; }) field("axis", kind.axis);
  if constexpr (requires { kind.weak; }) field("weak", kind.weak);
  if constexpr (requires { kind.approximate; }) field("approximate", kind.approximate);
  if constexpr (requires { kind.nansTie; }) field("nans_tie", kind.nansTie);
  if constexpr (std::is_same_v<Plain, op::Pad>) field("before", kind.before);
  if constexpr (std::is_same_v<Plain, op::Slice>) {
    field("start", kind.start);
    field("step", kind.step);
  }
  if constexpr (std::is_same_v<Plain, op::Input>) {
    field("strides", kind.strides);
    field("align", kind.alignment);
  }
}

}  // namespace braze
