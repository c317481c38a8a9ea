#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <numeric>
#include <type_traits>
#include <vector>

namespace braze {

/// A visitor for std::visit made of lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

template <class Range>
int count(const Range& range) {
  return static_cast<int>(std::size(range));
}

/// 0, 1, 2, ..., one for each element.
template <class Range>
std::vector<int> positions(const Range& range) {
  std::vector<int> result(std::size(range));
  std::iota(result.begin(), result.end(), 0);
  return result;
}

template <class Range, class Predicate>
bool anyOf(const Range& range, Predicate holds) {
  return std::any_of(std::begin(range), std::end(range), holds);
}

template <class Range, class Predicate>
bool allOf(const Range& range, Predicate holds) {
  return std::all_of(std::begin(range), std::end(range), holds);
}

/// The position of the first element that equals `value`, or -1.
template <class Range, class T>
int positionOf(const Range& range, const T& value) {
  const auto found = std::find(std::begin(range), std::end(range), value);
  return found == std::end(range) ? -1 : static_cast<int>(found - std::begin(range));
}

template <class Range, class T>
bool contains(const Range& range, const T& value) {
  return positionOf(range, value) >= 0;
}

/// The position of `value`, which is appended first if it is missing.
template <class T>
int addUnique(std::vector<T>& values, const T& value) {
  if (const int found = positionOf(values, value); found >= 0) return found;
  values.push_back(value);
  return count(values) - 1;
}

template <class T, class Range>
void append(std::vector<T>& values, const Range& more) {
  values.insert(values.end(), std::begin(more), std::end(more));
}

template <class Range, class Function>
auto mapped(const Range& range, Function function) {
  std::vector<std::decay_t<decltype(function(*std::begin(range)))>> result;
  result.reserve(std::size(range));
  for (const auto& value : range) result.push_back(function(value));
  return result;
}

/// The elements at the given positions.
template <class T>
std::vector<T> pick(const std::vector<T>& values, const std::vector<int>& chosen) {
  return mapped(chosen, [&](int position) { return values[position]; });
}

template <class T, class Predicate>
std::vector<T> filtered(std::vector<T> values, Predicate keep) {
  std::erase_if(values, [&](const T& value) { return !keep(value); });
  return values;
}

constexpr size_t mixHash(size_t seed, size_t value) {
  const size_t mixed = (seed ^ value) * 0x9e3779b97f4a7c15ULL;
  return (mixed ^ (mixed >> 29)) + 0x632be59bd9b4e019ULL;
}

}  // namespace braze
