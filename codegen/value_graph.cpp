#include "codegen/value_graph.h"

#include <utility>

#include "codegen/loops.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

using Kind = Value::Kind;

/// Chained stencils need a tensor at ever more indices; this stops them early.
constexpr int kMaxValues = 100'000;

size_t hashOf(const Value& value) {
  size_t hash = mixHash(mixHash(static_cast<size_t>(value.kind), value.which), value.index.hash());
  hash = mixHash(mixHash(hash, static_cast<size_t>(value.op)),
                 std::hash<Number>()(value.literal.value));
  for (const ValueId operand : value.operands) hash = mixHash(hash, operand);
  return hash;
}

}  // namespace

ValueId ValueGraph::add(Value value) {
  const auto noteChecks = [&](const Expr& e) {
    value.loops |= e.loops();
    forEachAtom(e, [&](const AtomPtr& atom) {
      if (atom->kind == Atom::Kind::Data) addUnique(value.after, atom->id);
    });
  };
  noteChecks(value.index);
  for (const Guard& guard : value.predicate) noteChecks(guard.index);
  for (const std::vector<ValueId>* needs : {&value.operands, &value.after}) {
    for (const ValueId id : *needs) {
      value.loops |= values_[id].loops;
      value.upstream |= values_[id].upstream;
      if (values_[id].sink >= 0) value.upstream.set(values_[id].sink);
    }
  }
  const bool isSink = value.kind == Kind::Reduce || value.kind == Kind::Write;
  if (value.kind == Kind::Pick) {
    value.loops = (value.loops & ~loopSetOf(value.bound)) | value.index.loops();
  } else {
    value.loops =
        isSink ? value.loops & ~loopSetOf(value.bound) : value.loops | loopSetOf(value.bound);
  }

  const size_t hash = hashOf(value);
  const auto [first, last] = byHash_.equal_range(hash);
  for (auto same = first; same != last; ++same) {
    value.sink = values_[same->second].sink;
    if (values_[same->second] == value) return same->second;
  }
  check<ScheduleError>(size() < kMaxValues && count(sinks_) < kMaxSinks, "the kernel is too large");
  value.sink = isSink ? count(sinks_) : -1;
  if (isSink) sinks_.push_back(size());
  byHash_.emplace(hash, size());
  values_.push_back(std::move(value));
  return size() - 1;
}

ValueId ValueGraph::apply(ElementOp op, std::vector<ValueId> operands, bool approximate) {
  const bool compares = op == ElementOp::Less || op == ElementOp::Equal;
  const DataType dtype = compares ? DataType::Bool : computeType(values_[operands.back()].dtype);
  return apply(op, std::move(operands), dtype, approximate);
}

ValueId ValueGraph::apply(ElementOp op, std::vector<ValueId> operands, DataType dtype,
                          bool approximate) {
  return add({.kind = Kind::Apply,
              .dtype = dtype,
              .operands = std::move(operands),
              .op = op,
              .approximate = approximate && !infoOf(op).approximateCode.empty()});
}

ValueId ValueGraph::literal(Number number, DataType dtype) {
  return add({.kind = Kind::Literal, .dtype = dtype, .literal = {number}});
}

ValueId ValueGraph::convert(ValueId value, DataType dtype) {
  const DataType from = values_[value].dtype;
  if (from == dtype || computeType(from) == dtype) return value;
  return add({.kind = Kind::Apply, .dtype = dtype, .operands = {value}, .op = ElementOp::Cast});
}

std::vector<SinkSet> ValueGraph::directUsers() const {
  std::vector<SinkSet> users(size());
  for (ValueId id = size() - 1; id >= 0; --id) {
    const Value& value = values_[id];
    const SinkSet passed = value.sink >= 0 ? SinkSet().set(value.sink) : users[id];
    for (const ValueId operand : value.operands) users[operand] |= passed;
  }
  return users;
}

std::string storageTypeName(DataType dtype) {
  if (dtype == DataType::Float32) return "float";
  if (dtype == DataType::Float64) return "double";
  return std::string(nameOf(dtype)) + (isInteger(dtype) ? "_t" : "");
}

std::string registerTypeName(DataType dtype) { return storageTypeName(computeType(dtype)); }

}  // namespace braze
