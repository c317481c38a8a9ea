// Operators that copy a tensor into another dtype, layout or tensor.
#include "frontend/aten/table.h"

namespace braze::aten {
namespace {

Tensor converted(Call& call, DataType dtype, bool alwaysCopies) {
  call.requireOwnDevice(/*hasModel=*/true);
  const Tensor& x = call[0].tensor();
  const Format format = call["memory_format"].format(Format::Preserve);
  const bool keepsFormat = format == Format::Preserve || format == suggestedFormat(x.geometry());
  if (!alwaysCopies && dtype == x.dtype() && keepsFormat) return x;
  return freshLike(cast(x.value(), dtype), x, format);
}

Results convertedAsAsked(Call& call) {
  const DataType dtype = call["other"].given() ? call["other"].tensor().dtype()
                                               : call["dtype"].dtype(call[0].tensor().dtype());
  return converted(call, dtype, call["copy"].flag());
}

Results contiguous(Call& call) {
  const Tensor& x = call[0].tensor();
  const Format format = call["memory_format"].format(Format::Contiguous);
  return isContiguous(x.geometry(), format) ? x : fresh(x.value(), format);
}

bool autocasts(Call& call) { return call[call.onCuda() ? "cuda_enabled" : "cpu_enabled"].flag(); }

/// The first argument's dtype and layout, with the values of `source`.
Tensor filledWith(Call& call, const Operand& source) {
  const Tensor& x = call[0].tensor();
  return freshLike(replacing(x.value(), source.as(call.fusion(), x.dtype())), x);
}

}  // namespace

void addConversions(Table& table) {
  table.add("to.dtype,dtype_layout,device,other,prim_Device,prim_dtype,prim_other type_as",
            convertedAsAsked);
  table.add("_to_copy clone lift_fresh_copy", [](Call& c) {
    return converted(c, c["dtype"].dtype(c[0].tensor().dtype()), /*alwaysCopies=*/true);
  });
  table.add("contiguous", contiguous);
  table.add("_autocast_to_reduced_precision", [](Call& c) {
    const DataType own = c[0].tensor().dtype();
    const bool reduces = autocasts(c) && own == DataType::Float32;
    return converted(c, reduces ? c[c.onCuda() ? "cuda_dtype" : "cpu_dtype"].dtype(own) : own,
                     false);
  });
  table.add("_autocast_to_full_precision", [](Call& c) {
    const DataType own = c[0].tensor().dtype();
    return converted(c, autocasts(c) && isHalf(own) ? DataType::Float32 : own, false);
  });

  table.add("copy copy_.Tensor", [](Call& c) { return filledWith(c, c[1].tensor().value()); });
  table.add("fill.Scalar,Tensor", [](Call& c) {
    const Operand value = c[1].fitting(c[0].tensor().dtype());
    require(value.isWeak() || value.tensor().rank() == 0, "the value must have no axes");
    return filledWith(c, value);
  });
  table.add("zero", [](Call& c) { return filledWith(c, 0); });
}

}  // namespace braze::aten
