#include "csrc/reference/sparse.h"

#include <algorithm>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "csrc/reference/combine.h"

namespace braze::reference {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 28;

/// The row-major position of each entry among the first `axes` axes.
struct Placement {
  int axes;
  std::vector<int64_t> positions;
};

int64_t within(int64_t index, int64_t extent) {
  check(index >= 0 && index < extent, "index {} is out of range for an axis of extent {}", index,
        extent);
  return index;
}

Placement place(const CooIndices& coo, const Sparse& tensor) {
  check(coo.sparseAxes >= 0 && coo.sparseAxes <= count(tensor.sizes),
        "a tensor of rank {} cannot have {} sparse axes", tensor.sizes.size(), coo.sparseAxes);
  check(coo.entries >= 0 && coo.entries <= kMaxElements &&
            std::ssize(coo.coordinates) == coo.entries * coo.sparseAxes,
        "each of the {} entries needs {} coordinates", coo.entries, coo.sparseAxes);
  std::vector<int64_t> positions(coo.entries);
  auto coordinate = coo.coordinates.begin();
  for (const int64_t extent : std::span(tensor.sizes).first(coo.sparseAxes)) {
    for (int64_t& position : positions)
      position = position * extent + within(*coordinate++, extent);
  }
  return {coo.sparseAxes, std::move(positions)};
}

Placement place(const CsrIndices& csr, const Sparse& tensor) {
  check(csr.batchAxes >= 0 && csr.batchAxes <= count(tensor.sizes) - 2,
        "a tensor of rank {} cannot have {} batch axes", tensor.sizes.size(), csr.batchAxes);
  const int64_t batches = product(std::span(tensor.sizes).first(csr.batchAxes));
  const int64_t rows = tensor.sizes[csr.batchAxes];
  const int64_t width = tensor.sizes[csr.batchAxes + 1];
  const int64_t entries = batches == 0 ? 0 : std::ssize(csr.columns) / batches;
  check(std::ssize(csr.rowStarts) == batches * (rows + 1), "each matrix needs {} row starts",
        rows + 1);
  check(std::ssize(csr.columns) == batches * entries,
        "the matrices differ in their number of entries");
  std::vector<int64_t> positions;
  for (int64_t batch = 0; batch < batches; ++batch) {
    const auto starts = std::span(csr.rowStarts).subspan(batch * (rows + 1), rows + 1);
    check(starts.front() == 0 && starts.back() == entries && std::ranges::is_sorted(starts),
          "row starts must rise from 0 to {}", entries);
    const auto columns = std::span(csr.columns).subspan(batch * entries, entries);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = starts[row]; i < starts[row + 1]; ++i) {
        positions.push_back((batch * rows + row) * width + within(columns[i], width));
        check(i == starts[row] || columns[i - 1] < columns[i], "the columns of row {} must rise",
              row);
      }
    }
  }
  return {csr.batchAxes + 2, std::move(positions)};
}

}  // namespace

Dense toDense(const Sparse& tensor) {
  int64_t bound = 1;
  for (const int64_t size : tensor.sizes) {
    check(size >= 0, "an axis cannot have extent {}", size);
    check(size <= kMaxElements / bound, "the tensor is too large to make dense");
    bound *= std::max<int64_t>(size, 1);
  }
  const auto [axes, positions] =
      std::visit([&](const auto& indices) { return place(indices, tensor); }, tensor.indices);
  const int64_t block = product(std::span(tensor.sizes).subspan(axes));
  check(std::ssize(tensor.values) == std::ssize(positions) * block,
        "each of the {} entries needs {} values", positions.size(), block);
  const auto typed = [&](const Number& number) { return convert(number, tensor.dtype); };
  Dense dense{tensor.sizes, std::vector<Number>(product(tensor.sizes), typed(false))};
  auto value = tensor.values.begin();
  for (const int64_t position : positions) {
    for (Number& element : std::span(dense.values).subspan(position * block, block)) {
      element = typed(join(Combiner::Sum, element, typed(*value++), tensor.dtype));
    }
  }
  return dense;
}

}  // namespace braze::reference
