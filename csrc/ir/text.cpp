#include "csrc/ir/text.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "csrc/base/containers.h"
#include "csrc/ir/text_fields.h"

namespace braze {
namespace {

std::string spell(int64_t value) { return std::to_string(value); }
std::string spell(int value) { return std::to_string(value); }
std::string spell(Combiner combiner) { return std::string(infoOf(combiner).name); }

std::string spell(const Expr& e) {
  return e.isConstant() || e.asAtom() != nullptr ? toString(e) : fmt::format("({})", toString(e));
}

std::string spell(const Number& number) {
  const double* real = std::get_if<double>(&number);
  if (real != nullptr && std::isnan(*real))
    return fmt::format("nan {}", std::bit_cast<int64_t>(*real));
  return std::visit([](auto value) { return fmt::format("{}", value); }, number);
}

std::string spell(const IterDomain& axis) {
  constexpr std::array kMarks = {"", "r", "b"};
  return kMarks[static_cast<size_t>(axis.type)] + spell(axis.extent);
}

template <class T>
std::string spell(const std::vector<T>& values) {
  return fmt::format("[{}]", fmt::join(mapped(values, [](const T& x) { return spell(x); }), " "));
}

struct FieldPrinter {
  std::string& text;

  void operator()(std::string_view label, bool set) const {
    if (set) text += fmt::format(" {}", label);
  }
  template <class T>
  void operator()(std::string_view label, const T& value) const {
    const std::string spelled = spell(value);
    text += fmt::format(" {}{}{}", label, label.empty() || spelled[0] == '[' ? "" : " ", spelled);
  }
};

}  // namespace

std::string toString(const Fusion& fusion) {
  std::string text;
  FieldPrinter field{text};
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    const auto* elementwise = node.as<op::Elementwise>();
    text += fmt::format(
        "t{} = {}{} {}", id, nameOf(node.dtype), spell(node.logical),
        elementwise != nullptr ? infoOf(elementwise->op).name : kKindNames[node.op.index()]);
    std::visit([&](const auto& kind) { forEachField(kind, field); }, node.op);
    if (!node.operands.empty()) text += fmt::format(" (t{})", fmt::join(node.operands, " t"));
    text += '\n';
  }
  for (const Output& output : fusion.outputs()) {
    text += fmt::format("output t{}", output.value);
    field("strides", output.strides);
    field("align", output.alignment);
    if (output.overwrites != kNoTensor) text += fmt::format(" overwrites t{}", output.overwrites);
    text += '\n';
  }
  return text;
}

}  // namespace braze
