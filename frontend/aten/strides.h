// The strides that eager gives to results.
#pragma once

#include <c10/core/MemoryFormat.h>

#include <optional>
#include <vector>

#include "frontend/aten/value.h"

namespace braze::aten {

using Format = c10::MemoryFormat;

/// Throws Declined for a format that a tensor of this rank cannot have.
[[nodiscard]] Sizes stridesIn(Format format, const Sizes& sizes);
/// As torch.empty_like.
[[nodiscard]] Sizes stridesLike(const Geometry& model, Format format = Format::Preserve);
/// Those of an elementwise result of `sizes`, to which the operands broadcast.
[[nodiscard]] Sizes pointwiseStrides(const Sizes& sizes, const std::vector<Geometry>& operands);
/// Those of `base.view(sizes)`, if there is such a view.
[[nodiscard]] std::optional<Sizes> viewStrides(const Geometry& base, const Sizes& sizes);

[[nodiscard]] Format suggestedFormat(const Geometry& geometry);
[[nodiscard]] bool isContiguous(const Geometry& geometry, Format format = Format::Contiguous);
/// Whether the elements fill a span of memory, each with an address of its own.
[[nodiscard]] bool isDense(const Geometry& geometry);
[[nodiscard]] bool mayOverlapItself(const Geometry& geometry);
/// For two views of one buffer.
[[nodiscard]] bool mayOverlap(const Geometry& a, const Geometry& b);

}  // namespace braze::aten
