#include "frontend/aten/table.h"

#include <sstream>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/base/error.h"

namespace braze::aten {

Results::Results(const Tensor& tensor) : values{Value{tensor}} {}

Results::Results(std::initializer_list<std::optional<Tensor>> tuple) {
  for (const auto& tensor : tuple) add(tensor);
}

void Results::add(const std::optional<Tensor>& tensor) {
  Value& value = values.emplace_back();
  if (tensor) value.held = *tensor;
}

Results Results::list(const std::vector<Tensor>& tensors) {
  Results results = {std::nullopt};
  results.values[0].held = mapped(tensors, [](const Tensor& tensor) { return Value{tensor}; });
  return results;
}

const Table& Table::instance() {
  static const Table table = [] {
    Table all;
    for (const auto addFamily :
         {addActivations, addArithmetic, addConversions, addCopies, addFactories, addLosses,
          addNorms, addNormGradients, addProducts, addReductions, addSelections, addViews}) {
      addFamily(all);
    }
    return all;
  }();
  return table;
}

void Table::add(std::string_view operators, const Rule& rule) { insert(operators, {rule, false}); }

void Table::pointwise(std::string_view operators, PointwiseRule rule) {
  add(operators, [rule = std::move(rule)](Call& call) { return call.pointwise(rule(call)); });
}

void Table::random(std::string_view operators, const Rule& rule) {
  insert(operators, {.rule = rule, .isView = false, .isRandom = true});
}

void Table::view(std::string_view operators, const Rule& rule) { insert(operators, {rule, true}); }

void Table::insert(std::string_view operators, const Entry& entry) {
  std::istringstream words{std::string(operators)};
  for (std::string word; words >> word;) {
    const size_t dot = word.find('.');
    std::istringstream overloads((dot == std::string::npos ? "" : word.substr(dot + 1)) + ',');
    for (std::string overload; std::getline(overloads, overload, ',');) {
      const std::string name =
          "aten::" + word.substr(0, dot) + (overload.empty() ? "" : "." + overload);
      if (!entries_.emplace(name, entry).second) throw InternalError(name + " has two rules");
    }
  }
}

const Table::Entry* Table::find(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<std::string> Table::names() const {
  return mapped(entries_, [](const auto& entry) { return entry.first; });
}

}  // namespace braze::aten
