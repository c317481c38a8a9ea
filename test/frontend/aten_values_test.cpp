// Dtypes, conversions and sparse tensors, against ATen's own.
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_sparse_csr_tensor_unsafe.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/sparse_coo_tensor.h>
#include <ATen/ops/tensor.h>
#include <gmock/gmock.h>

#include <cmath>

#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "csrc/ir/number.h"
#include "csrc/ops/ops.h"
#include "csrc/reference/evaluate.h"
#include "csrc/reference/sparse.h"
#include "frontend/aten/data_types.h"

namespace braze {
namespace {

using aten::toDataType;
using aten::toScalarType;
using reference::CooIndices;
using reference::CsrIndices;
using reference::Sparse;
using Integers = std::vector<int64_t>;

TEST(DataTypes, MapToTorchsAndBack) {
  for (const DataType dtype : kDataTypes) {
    const c10::ScalarType type = toScalarType(dtype);
    EXPECT_EQ(toDataType(type), dtype);
    EXPECT_EQ(c10::elementSize(type), sizeOf(dtype));
    EXPECT_EQ(c10::isFloatingType(type), isFloating(dtype));
  }
  int mappedTypes = 0;
  for (int code = 0; code < static_cast<int>(c10::ScalarType::NumOptions); ++code) {
    mappedTypes += toDataType(static_cast<c10::ScalarType>(code)) ? 1 : 0;
  }
  EXPECT_EQ(mappedTypes, count(kDataTypes));
}

TEST(DataTypes, PromoteAsTorchsDo) {
  for (const DataType a : kDataTypes) {
    for (const DataType b : kDataTypes) {
      if (a != b && (isFloat8(a) || isFloat8(b))) continue;
      EXPECT_EQ(toScalarType(promote(a, b)), c10::promoteTypes(toScalarType(a), toScalarType(b)));
      EXPECT_EQ(canCast(a, b), c10::canCast(toScalarType(a), toScalarType(b)));
    }
  }
}

std::vector<Number> valuesOf(const at::Tensor& tensor) {
  const TensorLayout layout{toDataType(tensor.scalar_type()).value(), tensor.sizes().vec(),
                            tensor.strides().vec()};
  return reference::load(tensor.const_data_ptr(), layout).values;
}

Integers integersOf(const at::Tensor& tensor) {
  return mapped(valuesOf(tensor), numberAs<int64_t>);
}

TEST(DataTypes, RoundAsTorchsDo) {
  // Few bits after the leading ones, so that ties, overflows and subnormals all occur.
  const at::Tensor exponents = at::randint(-40, 20, {20'000}, at::kFloat);
  const at::Tensor source = at::randint(-4096, 4096, {20'000}, at::kFloat) * exponents.exp2();
  const std::vector<Number> exact = valuesOf(source);
  for (const DataType dtype :
       filtered<DataType>({kDataTypes.begin(), kDataTypes.end()}, isNarrowFloat)) {
    const std::vector<Number> wanted = valuesOf(source.to(toScalarType(dtype)).to(at::kDouble));
    for (const int i : positions(exact)) {
      // Versions of PyTorch differ on this overflow, and test_special_values.py follows each.
      if (dtype == DataType::Float8E4M3 && std::abs(std::get<double>(exact[i])) > 464) {
        ASSERT_THAT(std::get<double>(convert(exact[i], dtype)), testing::IsNan());
        continue;
      }
      ASSERT_THAT(std::get<double>(convert(exact[i], dtype)),
                  testing::NanSensitiveDoubleEq(std::get<double>(wanted[i])))
          << nameOf(dtype) << " of " << std::get<double>(exact[i]);
    }
  }
}

/// ATen cannot add float8 entries up, so those are made dense in float32.
void expectAsDense(const Sparse& ours, const at::Tensor& theirs) {
  const reference::Dense dense = reference::toDense(ours);
  EXPECT_EQ(dense.sizes, theirs.sizes().vec());
  EXPECT_EQ(dense.values, valuesOf(theirs.to_dense().to(toScalarType(ours.dtype))))
      << nameOf(ours.dtype) << " " << theirs.sizes();
}

at::Tensor smallValues(const Integers& sizes, DataType dtype) {
  return at::randint(0, 2, sizes).to(isFloat8(dtype) ? at::kFloat : toScalarType(dtype));
}

TEST(Sparse, CooOfAnyRankAndDtypeIsMadeDenseAsByTorch) {
  constexpr int64_t kEntries = 7;
  const Integers all = {3, 4, 3, 5};
  for (const DataType dtype : kDataTypes) {
    for (int rank = 0; rank <= count(all); ++rank) {
      for (int sparseAxes = 0; sparseAxes <= rank; ++sparseAxes) {
        const Integers sizes(all.begin(), all.begin() + rank);
        Integers blocks = {kEntries};
        append(blocks, std::span(sizes).subspan(sparseAxes));
        const at::Tensor indices = at::randint(0, 3, {sparseAxes, kEntries}, at::kLong);
        const at::Tensor values = smallValues(blocks, dtype);
        expectAsDense(
            {dtype, sizes, CooIndices{sparseAxes, kEntries, integersOf(indices)}, valuesOf(values)},
            at::sparse_coo_tensor(indices, values, sizes));
      }
    }
  }
}

TEST(Sparse, CsrWithBatchesAndBlocksIsMadeDenseAsByTorch) {
  for (const DataType dtype : kDataTypes) {
    for (const Integers& batch : {Integers{}, Integers{2}, Integers{2, 3}}) {
      for (const Integers& block : {Integers{}, Integers{2}}) {
        const auto sized = [&](const Integers& middle, const Integers& end) {
          Integers sizes = batch;
          append(sizes, middle);
          append(sizes, end);
          return sizes;
        };
        const at::Tensor starts =
            at::tensor({0, 2, 2, 3}, at::kLong).expand(sized({4}, {})).contiguous();
        const at::Tensor columns =
            at::randint(0, 2, sized({3}, {}), at::kLong) + at::tensor({0, 2, 1}, at::kLong);
        const at::Tensor values = smallValues(sized({3}, block), dtype);
        const Integers sizes = sized({3, 4}, block);
        expectAsDense(
            {dtype, sizes, CsrIndices{count(batch), integersOf(starts), integersOf(columns)},
             valuesOf(values)},
            at::_sparse_csr_tensor_unsafe(starts, columns, values, sizes,
                                          values.options().layout(at::kSparseCsr)));
      }
    }
  }
}

TEST(Sparse, FeedsTheReferenceEvaluator) {
  Fusion fusion;
  fusion.output(sum(fusion.input({DataType::Float32, {2, 2}, {2, 1}}), {1}));
  const Sparse input{DataType::Float32, {2, 2}, CooIndices{2, 2, {1, 1, 0, 1}}, {2.0, 3.0}};
  EXPECT_THAT(reference::evaluate(fusion, std::vector{reference::toDense(input)})[0].values,
              testing::ElementsAre(Number(0.0), Number(5.0)));
}

TEST(Sparse, BadIndicesAreRefused) {
  const std::vector<std::variant<CooIndices, CsrIndices>> bad = {
      CooIndices{2, 2, {0, 2, 0, 1}},   CooIndices{2, 2, {0, 1, -1, 1}},
      CooIndices{2, 2, {0, 1, 0}},      CooIndices{3, 2, {0, 0, 0, 0, 0, 0}},
      CooIndices{2, 1, {0, 0}},         CsrIndices{0, {0, 1, 2}, {0, 3}},
      CsrIndices{0, {0, 3, 2}, {0, 1}}, CsrIndices{0, {1, 1, 2}, {0, 1}},
      CsrIndices{0, {0, 2, 2}, {1, 1}}, CsrIndices{0, {0, 2}, {0, 1}},
      CsrIndices{1, {0, 1, 2}, {0, 1}}};
  for (const int i : positions(bad)) {
    EXPECT_THROW(std::ignore = reference::toDense({DataType::Float32, {2, 3}, bad[i], {1.0, 2.0}}),
                 Error)
        << i;
  }
  const Sparse huge{DataType::Bool, {1 << 20, 1 << 20}, CooIndices{2, 0}};
  EXPECT_THROW(std::ignore = reference::toDense(huge), Error);
}

}  // namespace
}  // namespace braze
