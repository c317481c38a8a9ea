#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "csrc/ir/primitives.h"
#include "csrc/ir/text.h"
#include "csrc/ir/text_fields.h"

namespace braze {
namespace {

constexpr size_t kMaxTextBytes = size_t{32} << 20;
constexpr int kMaxNodes = 200'000;
constexpr int kMaxRank = 64;
/// Sums of a few extents, strides or offsets below this cannot overflow.
constexpr int64_t kMaxMagnitude = int64_t{1} << 56;

/// The words of one line. Brackets are words too.
class Words {
 public:
  explicit Words(std::string_view line) : rest_(line) {}

  [[nodiscard]] std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    return rest_.substr(0, std::max<size_t>(rest_.find_first_of(" []()"), 1));
  }
  std::string_view next() {
    const std::string_view word = peek();
    check(!word.empty(), "the line ends too early");
    rest_.remove_prefix(word.size());
    return word;
  }
  bool accept(std::string_view word) { return peek() == word && !next().empty(); }
  bool acceptPrefix(char mark) {
    if (!peek().starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void expect(std::string_view word) { check(accept(word), "expected \"{}\"", word); }

  template <class T>
  T number() {
    const std::string_view word = next();
    T value{};
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    check(error == std::errc() && end == word.end(), "expected a number");
    return value;
  }

  TensorId tensor() {
    check(acceptPrefix('t'), "expected a tensor");
    return number<TensorId>();
  }

  template <class Range, class Name>
  auto oneOf(const Range& choices, Name name, std::string_view what) {
    for (const auto& choice : choices) {
      if (accept(name(choice))) return choice;
    }
    fail("expected {}", what);
  }

 private:
  std::string_view rest_;
};

struct FieldParser {
  Words& words;
  DataType dtype;

  void operator()(std::string_view label, bool& set) const { set = words.accept(label); }
  template <class T>
  void operator()(std::string_view label, T& value) const {
    if (!label.empty()) words.expect(label);
    read(value);
  }

  void read(int& value) const { value = words.number<int>(); }
  void read(int64_t& value) const {
    value = words.number<int64_t>();
    check(value >= -kMaxMagnitude && value <= kMaxMagnitude, "{} is too large", value);
  }
  void read(Expr& e) const {
    int64_t value = 0;
    read(value);
    e = value;
  }
  void read(Combiner& combiner) const {
    combiner = words.oneOf(
        kCombiners, [](Combiner c) { return infoOf(c).name; }, "a combiner");
  }
  void read(IterDomain& axis) const {
    if (words.acceptPrefix('r')) axis.type = IterType::Reduction;
    if (words.acceptPrefix('b')) axis.type = IterType::Broadcast;
    read(axis.extent);
  }
  void read(Number& number) const {
    if (dtype == DataType::Bool) {
      number = words.accept("true");
      if (!std::get<bool>(number)) words.expect("false");
    } else if (isInteger(dtype)) {
      number = words.number<int64_t>();
    } else {
      number = words.accept("nan") ? std::bit_cast<double>(words.number<int64_t>())
                                   : words.number<double>();
    }
    check(std::isnan(numberAs<double>(number)) || convert(number, dtype) == number,
          "the constant is not a {}", nameOf(dtype));
  }
  template <class T>
  void read(std::vector<T>& values) const {
    words.expect("[");
    while (!words.accept("]")) {
      check(count(values) < kMaxRank, "a tensor has at most {} axes", kMaxRank);
      read(values.emplace_back());
    }
  }
};

template <size_t Kind = 0>
Op readKind(Words& words) {
  if constexpr (Kind == std::variant_size_v<Op>) {
    return op::Elementwise{
        words.oneOf(elementOps(), std::mem_fn(&ElementOpInfo::name), "an operation").op};
  } else {
    return words.accept(kKindNames[Kind]) ? Op(std::in_place_index<Kind>)
                                          : readKind<Kind + 1>(words);
  }
}

void checkStrides(const Shape& strides, const Node& node) {
  check(count(strides) == node.rank(), "each axis needs a stride");
  const std::vector<int64_t> sizes = node.sizes();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t stride = strides[axis].value();
    check(stride >= 0 && stride <= kMaxMagnitude / std::max<int64_t>(sizes[axis], 1),
          "an axis cannot have stride {}", stride);
  }
}

/// A builder's caller promises these; a text does not.
void checkTypes(const Fusion& fusion, const Node& node, ElementOp op) {
  const ElementOpInfo& info = infoOf(op);
  const DataType common = computeType(fusion[node.operands.back()].dtype);
  for (int i = 0; i < count(node.operands); ++i) {
    const DataType wanted = op == ElementOp::Where && i == 0 ? DataType::Bool : common;
    check(computeType(fusion[node.operands[i]].dtype) == wanted, "the operands' types do not mix");
  }
  check(isFloating(common) ? info.real.call != nullptr : info.integer.call != nullptr,
        "{} is not defined for {}", info.name, nameOf(common));
  const DataType result = info.promotion == Promotion::ToBool ? DataType::Bool : common;
  check(op == ElementOp::Cast || op == ElementOp::Round || computeType(node.dtype) == result,
        "the result cannot be {}", nameOf(node.dtype));
}

void readNode(Words& words, Fusion& fusion) {
  check(fusion.size() < kMaxNodes, "a Fusion has at most {} nodes", kMaxNodes);
  check(words.tensor() == fusion.size(), "expected t{}", fusion.size());
  words.expect("=");
  Node node{{}, words.oneOf(kDataTypes, nameOf, "a dtype")};
  FieldParser field{words, node.dtype};
  field("", node.logical);
  node.op = readKind(words);
  std::visit([&](auto& kind) { forEachField(kind, field); }, node.op);
  if (words.accept("(")) {
    while (!words.accept(")")) node.operands.push_back(words.tensor());
  }
  const Node& built = prim::checked(fusion, node).node();
  check(built.shape() == node.shape(), "the extents do not follow from the operands");
  if (const auto* input = built.as<op::Input>()) checkStrides(input->strides, built);
  if (const auto* elementwise = built.as<op::Elementwise>())
    checkTypes(fusion, built, elementwise->op);
}

bool overlapsItself(const Shape& strides, const Node& node) {
  const std::vector<int64_t> sizes = node.sizes();
  std::vector<int> axes = filtered(positions(sizes), [&](int axis) { return sizes[axis] > 1; });
  std::ranges::sort(axes, {}, [&](int axis) { return strides[axis].value(); });
  int64_t reach = 0;
  for (const int axis : axes) {
    if (strides[axis].value() <= reach) return node.elements() > 0;
    reach += strides[axis].value() * (sizes[axis] - 1);
  }
  return false;
}

void readOutput(Words& words, Fusion& fusion) {
  const auto existing = [&] {
    const TensorId id = words.tensor();
    check(id >= 0 && id < fusion.size(), "there is no tensor {}", id);
    return TensorView(fusion, id);
  };
  check(count(fusion.outputs()) < kMaxNodes, "a Fusion has at most {} outputs", kMaxNodes);
  const TensorView value = existing();
  Output output{value.id()};
  const FieldParser field{words, value.dtype()};
  field("strides", output.strides);
  field("align", output.alignment);
  checkStrides(output.strides, value.node());
  check(!overlapsItself(output.strides, value.node()), "elements of the output share an address");
  if (words.accept("overwrites")) {
    const TensorView input = existing();
    output.overwrites = input.id();
    fusion.write(input, value);
    check(fusion.outputs().back() == output, "a write has the layout of its input");
    return;
  }
  check(std::has_single_bit(static_cast<unsigned>(output.alignment)) &&
            output.alignment >= sizeOf(value.dtype()) && output.alignment <= kMaxAlignment,
        "the output cannot have alignment {}", output.alignment);
  fusion.add(std::move(output));
}

}  // namespace

Fusion parseFusion(std::string_view text) {
  check(text.size() <= kMaxTextBytes, "a Fusion's text has at most {} bytes", kMaxTextBytes);
  Fusion fusion;
  for (int line = 1; !text.empty(); ++line) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    Words words(text.substr(0, text[end - 1] == '\n' ? end - 1 : end));
    text.remove_prefix(end);
    try {
      if (words.peek().empty()) continue;
      words.accept("output") ? readOutput(words, fusion) : readNode(words, fusion);
      check(words.peek().empty(), "expected the end of the line");
    } catch (const Error& error) {
      fail("line {}: {}", line, error.what());
    }
  }
  return fusion;
}

}  // namespace braze
