// Operators whose results share their argument's memory, at least where they can.
#include "frontend/aten/views.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "frontend/aten/table.h"

namespace braze::aten {
namespace {

/// Past this, ATen makes the views sooner than a Fusion could be built of them.
constexpr int64_t kMaxPieces = 1 << 16;

Tensor viewed(const Tensor& x, const Sizes& sizes) {
  const std::optional<Tensor> view = reshapedView(x, sizes);
  if (!view) throw Declined("the strides do not allow this view");
  return *view;
}

Tensor reshaped(const Tensor& x, const Sizes& sizes) {
  if (const std::optional<Tensor> view = reshapedView(x, sizes)) return *view;
  return fresh(reshape(x.value(), toShape(inferSizes(sizes, x.elements()))));
}

/// The sizes of `x`, with `middle` in place of the axes from `first` to `last`.
Sizes spliced(const Tensor& x, int first, int last, const Sizes& middle) {
  Sizes sizes(x.sizes().begin(), x.sizes().begin() + first);
  append(sizes, middle);
  append(sizes, std::span(x.sizes()).subspan(last + 1));
  return sizes;
}

Results flattened(Call& call) {
  const Tensor& x = call[0].tensor();
  const int first = call[1].axis(x.rank());
  const int last = call[2].axis(x.rank());
  require(first <= last, "the first axis comes after the last");
  if (x.rank() == 0) return viewed(x, {1});
  if (first == last) return x;
  const int64_t merged = product(std::span(x.sizes()).subspan(first, last - first + 1));
  return reshaped(x, spliced(x, first, last, {merged}));
}

Results unflattened(Call& call) {
  const Tensor& x = call[0].tensor();
  const int axis = wrapAxis(call[1].integer(), x.rank());
  require(!call[2].integers().empty(), "an axis cannot be split into none");
  return viewed(x, spliced(x, axis, axis, inferSizes(call[2].integers(), x.sizes()[axis])));
}

Tensor transposed(const Tensor& x, int a, int b) {
  Axes order = positions(x.sizes());
  if (a != b) std::swap(order[a], order[b]);
  return permutedView(x, order);
}

Results moved(Call& call) {
  const Tensor& x = call[0].tensor();
  const Axes from = call[1].axes(x.rank());
  const Axes to = call[2].axes(x.rank());
  const int rank = std::max(x.rank(), 1);
  require(sortedAxes(from, rank).size() == sortedAxes(to, rank).size(), "the axes do not pair up");
  const Axes staying = filtered(positions(x.sizes()), [&](int at) { return !contains(from, at); });
  auto next = staying.begin();
  return permutedView(x, mapped(positions(x.sizes()), [&](int axis) {
                        return contains(to, axis) ? from[positionOf(to, axis)] : *next++;
                      }));
}

Results squeezed(Call& call) {
  const Tensor& x = call[0].tensor();
  if (!call["dim"].given()) return squeezedView(x, positions(x.sizes()));
  return squeezedView(x, sortedAxes(call["dim"].axes(x.rank()), std::max(x.rank(), 1)));
}

Results narrowed(Call& call) {
  const Tensor& x = call[0].tensor();
  const int axis = wrapAxis(call["dim"].integer(), x.rank());
  const int64_t extent = x.sizes()[axis];
  const int64_t given = call["start"].integer();
  const int64_t start = given < 0 ? given + extent : given;
  const int64_t length = call["length"].integer();
  require(start >= 0 && length >= 0 && length <= extent - start, "the range is outside the axis");
  return slicedView(x, axis, start, start + length);
}

Results broadcastTogether(Call& call) {
  const std::vector<Argument> arguments = call[0].elements();
  Sizes sizes;
  for (const Argument& argument : arguments) {
    const Tensor& x = argument.tensor();
    sizes.insert(sizes.begin(), std::max(x.rank() - count(sizes), 0), 1);
    std::transform(x.sizes().rbegin(), x.sizes().rend(), sizes.rbegin(), sizes.rbegin(),
                   [](int64_t own, int64_t common) { return common == 1 ? own : common; });
  }
  return Results::list(mapped(arguments, [&](const Argument& argument) {
    const Tensor& x = argument.tensor();
    return x.sizes() == sizes ? x : expandedView(x, sizes);
  }));
}

/// The lengths of the pieces, from the extent of the axis and the operator's second argument.
using Lengths = Sizes (*)(int64_t extent, const Argument& how);

Rule splitting(Lengths lengthsOf) {
  return [lengthsOf](Call& call) {
    const Tensor& x = call[0].tensor();
    const int axis = wrapAxis(call["dim"].integer(), x.rank());
    std::vector<Tensor> pieces;
    int64_t start = 0;
    for (const int64_t length : lengthsOf(x.sizes()[axis], call[1])) {
      require(length >= 0 && length <= x.sizes()[axis] - start, "a piece is outside the axis");
      pieces.push_back(slicedView(x, axis, start, start + length));
      start += length;
    }
    require(start == x.sizes()[axis], "the pieces do not cover the axis");
    return Results::list(pieces);
  };
}

Sizes equalLengths(int64_t extent, int64_t length) {
  if (extent == 0 && length >= 0) return {0};
  require(length > 0 && extent / length <= kMaxPieces, "the pieces are too short");
  Sizes lengths(extent / length, length);
  if (extent % length != 0) lengths.push_back(extent % length);
  return lengths;
}

Sizes chunkLengths(int64_t extent, const Argument& how) {
  const int64_t chunks = how.integer();
  require(chunks > 0 && chunks <= kMaxPieces, "the number of chunks is out of range");
  return extent == 0 ? Sizes(chunks, 0) : equalLengths(extent, ceilDiv(extent, chunks));
}

Results unbound(Call& call) {
  const Tensor& x = call[0].tensor();
  const int axis = wrapAxis(call["dim"].integer(), x.rank());
  require(x.sizes()[axis] <= kMaxPieces, "there are too many pieces");
  std::vector<Tensor> pieces;
  pieces.reserve(x.sizes()[axis]);
  for (int64_t i = 0; i < x.sizes()[axis]; ++i) pieces.push_back(selectedView(x, axis, i));
  return Results::list(pieces);
}

void addReshapes(Table& table) {
  table.view("view _unsafe_view", [](Call& c) { return viewed(c[0].tensor(), c[1].integers()); });
  table.view("view_as", [](Call& c) { return viewed(c[0].tensor(), c[1].tensor().sizes()); });
  table.view("reshape", [](Call& c) { return reshaped(c[0].tensor(), c[1].integers()); });
  table.view("reshape_as", [](Call& c) { return reshaped(c[0].tensor(), c[1].tensor().sizes()); });
  table.view("flatten.using_ints", flattened);
  table.view("ravel", [](Call& c) {
    const Tensor& x = c[0].tensor();
    return viewed(isContiguous(x.geometry()) ? x : fresh(x.value()), {-1});
  });
  table.view("unflatten.int", unflattened);
  table.view("squeeze.,dim,dims", squeezed);
  table.view("unsqueeze", [](Call& c) {
    return unsqueezedView(c[0].tensor(), c[1].axis(c[0].tensor().rank() + 1));
  });
  table.view("expand broadcast_to",
             [](Call& c) { return expandedView(c[0].tensor(), c[1].integers()); });
  table.view("expand_as",
             [](Call& c) { return expandedView(c[0].tensor(), c[1].tensor().sizes()); });
  table.view("broadcast_tensors", broadcastTogether);
  table.view("detach", [](Call& c) { return detachedView(c[0].tensor()); });
}

void addPermutations(Table& table) {
  table.view("alias", [](Call& c) { return transposed(c[0].tensor(), 0, 0); });
  table.view("permute",
             [](Call& c) { return permutedView(c[0].tensor(), c[1].axes(c[0].tensor().rank())); });
  table.view("transpose.int swapaxes swapdims", [](Call& c) {
    const Tensor& x = c[0].tensor();
    return transposed(x, c[1].axis(x.rank()), c[2].axis(x.rank()));
  });
  table.view("t numpy_T.,a", [](Call& c) {
    const Tensor& x = c[0].tensor();
    require(x.rank() <= 2, "the tensor is no matrix");
    return transposed(x, 0, x.rank() / 2);
  });
  table.view("mT.,a", [](Call& c) {
    const Tensor& x = c[0].tensor();
    return transposed(x, wrapAxis(-2, x.rank()), x.rank() - 1);
  });
  table.view("movedim.int,intlist moveaxis.int,intlist", moved);
}

void addSlices(Table& table) {
  table.view("slice.Tensor", [](Call& c) {
    const Tensor& x = c[0].tensor();
    return slicedView(x, c["dim"].axis(x.rank()), c["start"].integer(),
                      c["end"].integer(std::numeric_limits<int64_t>::max()), c["step"].integer());
  });
  table.view("select.int", [](Call& c) {
    const Tensor& x = c[0].tensor();
    return selectedView(x, c["dim"].axis(x.rank()), c["index"].integer());
  });
  table.view("narrow", narrowed);
  table.view("chunk unsafe_chunk", splitting(chunkLengths));
  table.view("split.Tensor unsafe_split.Tensor", splitting([](int64_t extent, const Argument& how) {
               return equalLengths(extent, how.integer());
             }));
  table.view("split.,sizes split_with_sizes unsafe_split_with_sizes",
             splitting([](int64_t /*extent*/, const Argument& how) { return how.integers(); }));
  table.view("unbind.int", unbound);
}

}  // namespace

void addViews(Table& table) {
  addReshapes(table);
  addPermutations(table);
  addSlices(table);
}

}  // namespace braze::aten
