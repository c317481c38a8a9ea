#include "frontend/aten/norm_parameters.h"

#include <algorithm>
#include <optional>

#include "csrc/base/containers.h"
#include "frontend/aten/versions.h"

namespace braze::aten {

DataType parameterType(Call& call, TensorView x, std::initializer_list<std::string_view> names,
                       const Sizes& sizes, bool mixes) {
  std::optional<DataType> shared;
  for (const std::string_view name : names) {
    if (!call[name].given()) continue;
    const Tensor& parameter = call[name].tensor();
    require(parameter.sizes() == sizes, "a parameter has the wrong shape");
    require(shared.value_or(parameter.dtype()) == parameter.dtype(),
            "the parameters differ in dtype");
    shared = parameter.dtype();
  }
  const DataType dtype = shared.value_or(x.dtype());
  require(dtype == x.dtype() || (mixes && dtype == computeType(x.dtype())),
          "the parameters' dtype does not suit the input's");
  return dtype;
}

int normalizedAxes(Call& call, TensorView x) {
  const Sizes shape = call["normalized_shape"].integers();
  const Sizes sizes = x.node().sizes();
  require(!shape.empty() && shape.size() <= sizes.size() &&
              std::equal(shape.rbegin(), shape.rend(), sizes.rbegin()),
          "the input does not end in the normalised shape");
  return count(shape);
}

Format groupNormFormat(const Call& call, const Tensor& input) {
  return call.onCuda() && !kCudaGroupNormKeepsChannelsLast ? Format::Contiguous
                                                           : suggestedFormat(input.geometry());
}

}  // namespace braze::aten
