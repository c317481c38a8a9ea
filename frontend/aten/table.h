// The one table of ATen operators. Each file in rules/ adds a family of them.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/aten/call.h"

namespace braze::aten {

/// One Value for each result of the schema.
struct Results {
  Results(const Tensor& tensor);
  /// An absent tensor is None.
  Results(std::initializer_list<std::optional<Tensor>> tuple);
  static Results list(const std::vector<Tensor>& tensors);
  void add(const std::optional<Tensor>& tensor);

  std::vector<Value> values;
};

using Rule = std::function<Results(Call&)>;
using PointwiseRule = std::function<TensorView(Call&)>;

/// Operators are named as in "add.Tensor", several at a time with spaces between.
/// "add.Tensor,Scalar" stands for two overloads, and "sum.,dim_IntList" includes the one without a
/// name.
class Table {
 public:
  struct Entry {
    Rule rule;
    bool isView;  ///< its in-place form, if any, changes a geometry and not elements
    bool isRandom = false;
  };

  static const Table& instance();

  /// The in-place form of an operator follows from its rule.
  void add(std::string_view operators, const Rule& rule);
  /// For a result that `Call::pointwise` lays out.
  void pointwise(std::string_view operators, PointwiseRule rule);
  /// For an operator that draws from the device's generator.
  void random(std::string_view operators, const Rule& rule);
  void view(std::string_view operators, const Rule& rule);

  [[nodiscard]] const Entry* find(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  void insert(std::string_view operators, const Entry& entry);

  std::map<std::string, Entry> entries_;
};

void addActivations(Table& table);
void addArithmetic(Table& table);
void addConversions(Table& table);
void addCopies(Table& table);
void addFactories(Table& table);
void addLosses(Table& table);
void addNorms(Table& table);
void addNormGradients(Table& table);
void addProducts(Table& table);
void addReductions(Table& table);
void addSelections(Table& table);
void addViews(Table& table);

}  // namespace braze::aten
