#include "frontend/aten/translator.h"

#include <ATen/core/function_schema.h>
#include <c10/core/DefaultDtype.h>

#include <array>
#include <unordered_map>
#include <utility>

#include "csrc/analysis/products.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "csrc/ir/primitives.h"
#include "frontend/aten/table.h"

namespace braze::aten {
namespace {

/// Beyond this, many of eager's operators raise an error.
constexpr int kMaxRank = 64;

/// "aten::add" for "aten::add_", and "aten::__and__" for "aten::__iand__".
std::optional<std::string> functionalName(std::string name) {
  constexpr std::string_view kPrefix = "aten::__i";
  if (name.starts_with(kPrefix)) return name.erase(kPrefix.size() - 1, 1);
  if (!name.ends_with('_') || name.ends_with("__")) return std::nullopt;
  name.pop_back();
  return name;
}

bool isInPlace(const c10::FunctionSchema& schema) {
  return schema.is_mutable() && functionalName(schema.name());
}

const Table::Entry* entryOf(const c10::FunctionSchema& schema) {
  const std::string overload = schema.overload_name().empty() ? "" : "." + schema.overload_name();
  const Table& table = Table::instance();
  const Table::Entry* own = table.find(schema.name() + overload);
  if (own != nullptr || !isInPlace(schema)) return own;
  const Table::Entry* functional =
      table.find(functionalName(schema.name()).value_or("") + overload);
  return functional != nullptr && !functional->isView ? functional : nullptr;
}

bool holdsFloatingTensor(const Value& value) {
  if (const auto* list = value.as<std::vector<Value>>()) return anyOf(*list, holdsFloatingTensor);
  return value.as<Tensor>() != nullptr && isFloating(value.as<Tensor>()->dtype());
}

/// Stores what the functional form computed in the first argument.
void storeInPlace(const Tensor& result, const Tensor& target, std::span<const Value> others) {
  if (result == target) return;
  require(result.sizes() == target.sizes() && canCast(result.dtype(), target.dtype()),
          "the result does not fit the tensor that takes it");
  for (const Value& value : others) {
    const auto* other = value.as<Tensor>();
    if (other == nullptr || other->state().buffer != target.state().buffer) continue;
    require(
        other->geometry() == target.geometry() || !mayOverlap(other->geometry(), target.geometry()),
        "an operand overlaps the tensor that is written");
  }
  write(target, result.value());
}

bool viewsBuffer(const Value& value, const Buffer& buffer) {
  if (const auto* list = value.as<std::vector<Value>>())
    return anyOf(*list, [&](const Value& element) { return viewsBuffer(element, buffer); });
  return value.as<Tensor>() != nullptr && value.as<Tensor>()->state().buffer.get() == &buffer;
}

/// Marks a fresh result that only moves the elements of a node before `firstNew`, as a clone does.
void markIfCopy(const Value& result, TensorId firstNew, std::span<const Value> arguments) {
  const auto* tensor = result.as<Tensor>();
  if (tensor == nullptr) return;
  Buffer& buffer = *tensor->state().buffer;
  if (viewedTensor(buffer.value.fusion(), buffer.value.id()) < firstNew &&
      !anyOf(arguments, [&](const Value& argument) { return viewsBuffer(argument, buffer); })) {
    replaceValue(buffer, copyOf(buffer.value));
  }
}

/// Makes outputs of the buffers that the results live in.
class Deliverer {
 public:
  Deliverer(Fusion& fusion, std::span<const Tensor> results) : fusion_(fusion) {
    for (const Tensor& result : results) ++viewers_[result.state().buffer.get()];
  }

  Delivery deliver(const Tensor& result) {
    using enum Delivery::Kind;
    const TensorState& state = result.state();
    const auto [earlier, isNew] = positions_.emplace(&state, delivered_++);
    if (!isNew) return {Repeat, earlier->second};

    const Buffer& buffer = *state.buffer;
    require(!buffer.onHost, "a result is a CPU tensor");
    if (buffer.input >= 0) {
      return {state.base ? ViewOfInput : Input, buffer.input, state.geometry, state.detached};
    }
    const bool isWhole =
        isDense(state.geometry) && result.elements() == product(buffer.geometry.sizes);
    if (isWhole && viewers_[&buffer] == 1) return {Output, store(result.value(), state.geometry)};
    if (!outputs_.contains(&buffer)) outputs_[&buffer] = store(buffer.value, buffer.geometry);
    return {state.base ? ViewOfOutput : Output, outputs_[&buffer], state.geometry, state.detached};
  }

 private:
  int store(TensorView value, const Geometry& geometry) {
    fusion_.output(value, toShape(geometry.strides));
    return count(fusion_.outputs()) - 1;
  }

  Fusion& fusion_;
  std::unordered_map<const Buffer*, int> viewers_;
  std::unordered_map<const Buffer*, int> outputs_;
  std::unordered_map<const TensorState*, int> positions_;
  int delivered_ = 0;
};

}  // namespace

bool isTranslated(const c10::FunctionSchema& schema) { return entryOf(schema) != nullptr; }

bool isRandom(const c10::FunctionSchema& schema) {
  const Table::Entry* entry = entryOf(schema);
  return entry != nullptr && entry->isRandom;
}

std::vector<std::string> translatedOperators() { return Table::instance().names(); }

Translator::Translator(c10::Device device) : builder_(new Builder{device}) {}
Translator::~Translator() = default;

Tensor Translator::input(const TensorLayout& layout) {
  require(count(layout.sizes) <= kMaxRank, "a tensor has more than 64 axes");
  const Tensor tensor = allocate(builder_->fusion.input(layout), layout.strides);
  tensor.state().buffer->input = count(builder_->inputs);
  return builder_->inputs.emplace_back(tensor);
}

Tensor Translator::hostScalar(DataType dtype) {
  require(!isFloat8(dtype), "a CPU tensor is float8");
  builder_->scalars.emplace_back();
  const TensorView scalar = builder_->fusion.scalar(computeType(dtype), /*weak=*/false);
  Tensor tensor = allocate(cast(scalar, dtype), {});
  tensor.state().buffer->onHost = true;
  return tensor;
}

Value Translator::variable(Number now) {
  constexpr std::array kTypes = {DataType::Bool, DataType::Int64, DataType::Float64};
  builder_->scalars.emplace_back();
  return {Scalar{now, builder_->fusion.scalar(kTypes[now.index()]), count(builder_->scalars) - 1}};
}

Value Translator::size(int64_t value) {
  return {Scalar{value, prim::size(builder_->fusion, value)}};
}

std::vector<Value> Translator::call(const c10::FunctionSchema& schema,
                                    std::span<const Value> arguments) {
  const Table::Entry* entry = entryOf(schema);
  if (entry == nullptr) throw Declined("Braze has no translation of " + schema.name());
  require(entry->isView || c10::get_default_dtype_as_scalartype() == c10::kFloat ||
              anyOf(arguments, holdsFloatingTensor),
          "the default dtype is not float32");
  const auto nameOf = [](const c10::Argument& each) { return std::string_view(each.name()); };
  Call call(*builder_, mapped(schema.arguments(), nameOf), arguments, isInPlace(schema));
  try {
    const TensorId firstNew = builder_->fusion.size();
    Results results = entry->rule(call);
    if (!call.inPlace()) {
      for (const Value& result : results.values) markIfCopy(result, firstNew, arguments);
      return std::move(results.values);
    }
    storeInPlace(std::get<Tensor>(results.values[0].held), call[0].tensor(), arguments.subspan(1));
    return {arguments[0]};
  } catch (const Error& error) {
    throw Declined(error.what());
  }
}

void Translator::pin(const Tensor& result) {
  Buffer& buffer = *result.state().buffer;
  if (buffer.input < 0 && !buffer.onHost) replaceValue(buffer, braze::pin(buffer.value));
}

Translation Translator::finish(std::span<const Tensor> results) && {
  Fusion& fusion = builder_->fusion;
  Deliverer deliverer(fusion, results);
  auto deliveries = mapped(results, [&](const Tensor& each) { return deliverer.deliver(each); });
  std::vector<int> writtenUnseen;
  for (const Tensor& input : builder_->inputs) {
    const Buffer& buffer = *input.state().buffer;
    if (buffer.writes == 0) continue;
    fusion.write({fusion, fusion.inputs()[buffer.input]}, buffer.value);
    if (!buffer.hasNewVersion) writtenUnseen.push_back(buffer.input);
  }
  return {std::move(fusion), std::move(deliveries), std::move(builder_->scalars),
          std::move(writtenUnseen)};
}

}  // namespace braze::aten
