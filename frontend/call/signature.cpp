#include "frontend/call/signature.h"

#include <ATen/SavedTensorHooks.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <algorithm>
#include <bit>

#include "frontend/aten/data_types.h"
#include "frontend/call/autocast_state.h"
#include "frontend/call/settings.h"

namespace braze::frontend {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

enum class Tag : uint8_t {
  None,
  Bool,
  Int,
  Float,
  String,
  Device,
  List,
  Tuple,
  PlainTensor,
  OtherTensor,
  Other,
};

/// A word of small fields: a tag in the lowest byte, and then `fields`, a byte each but the last.
template <class... Fields>
int64_t pack(Tag tag, Fields... fields) {
  auto word = static_cast<uint64_t>(tag);
  int shift = 0;
  ((word |= static_cast<uint64_t>(fields) << (shift += 8)), ...);
  return static_cast<int64_t>(word);
}

constexpr DispatchKeySet kPlainKeys{DispatchKey::CPU,
                                    DispatchKey::CUDA,
                                    DispatchKey::AutogradCPU,
                                    DispatchKey::AutogradCUDA,
                                    DispatchKey::AutocastCPU,
                                    DispatchKey::AutocastCUDA,
                                    DispatchKey::ADInplaceOrView};

bool isWithin(DispatchKeySet keys, DispatchKeySet allowed) {
  return (keys.raw_repr() & ~allowed.raw_repr()) == 0;
}

/// Whether it is more than a temporary of the program.
bool isWithinUsersReach(const at::TensorBase& tensor) {
  return tensor.is_leaf() || tensor.unsafeGetTensorImpl()->pyobj_slot()->load_pyobj() != nullptr;
}

int alignmentOf(const c10::TensorImpl& tensor) {
  return 1 << std::countr_zero(reinterpret_cast<uintptr_t>(tensor.data()) | kMaxAlignment);
}

}  // namespace

const char* whyNotPlain(const at::Tensor& tensor) {
  if (!tensor.defined()) return "a tensor is undefined";
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (!isWithin(impl.key_set(), kPlainKeys)) {
    return "a tensor is sparse, quantized, nested, named, subclassed or on an unknown device";
  }
  if (!aten::toDataType(tensor.scalar_type())) return "a tensor has a dtype that Braze lacks";
  if (impl.is_wrapped_number()) return "a tensor stands for a Python number";
  if (!impl.has_storage() || (impl.storage().data() == nullptr && impl.numel() != 0)) {
    return "a tensor has no memory";
  }
  if (impl.autograd_meta() != nullptr && tensor._fw_grad(/*level=*/0).defined()) {
    return "a tensor has a forward-mode gradient";
  }
  return nullptr;
}

TensorLayout layoutOf(const at::Tensor& tensor) {
  return {aten::toDataType(tensor.scalar_type()).value(), tensor.sizes().vec(),
          tensor.strides().vec(), alignmentOf(*tensor.unsafeGetTensorImpl())};
}

bool needsGradient(const at::Tensor& tensor) {
  return tensor.requires_grad() && c10::GradMode::is_enabled() &&
         !c10::impl::tls_is_dispatch_key_excluded(DispatchKey::AutogradFunctionality);
}

bool isOnlyReference(const c10::IValue& value) {
  if (!value.isTensor()) return false;
  const at::Tensor& tensor = value.toTensor();
  // Memory that cannot be resized is borrowed, and its owner would see the write.
  return tensor.use_count() == 1 && whyNotPlain(tensor) == nullptr &&
         tensor.storage().use_count() == 1 && tensor.storage().resizable() &&
         tensor.is_non_overlapping_and_dense();
}

bool mayBeDonated(const c10::IValue& value) {
  return isOnlyReference(value) &&
         value.toTensor().nbytes() == value.toTensor().storage().nbytes() &&
         !value.toTensor().requires_grad() &&
         (!value.toTensor().is_inference() || c10::InferenceMode::is_enabled());
}

bool isDisposable(const c10::IValue& value) {
  return c10::GradMode::is_enabled() && isOnlyReference(value) &&
         !value.toTensor().is_inference() &&
         !(value.toTensor().requires_grad() && value.toTensor().is_leaf());
}

bool mayChangeUnseen(const at::Tensor& tensor) {
  if (!c10::GradMode::is_enabled()) return false;
  if (!tensor.requires_grad() || areSavedTensorsHooked()) return true;
  if (tensor.nbytes() > kMostBytesCopiedForSafety) return false;
  return isWithinUsersReach(tensor) || (tensor.is_view() && isWithinUsersReach(tensor._base()));
}

bool areSavedTensorsHooked() {
  return c10::GradMode::is_enabled() && !at::SavedTensorDefaultHooks::get_tls_state().stack.empty();
}

int firstOfSameTensor(std::span<const c10::IValue> values) {
  const c10::IValue& last = values.back();
  const auto isSame = [&](const c10::IValue& value) {
    return &value == &last || (last.isTensor() && value.isTensor() &&
                               value.unsafeToTensorImpl() == last.unsafeToTensorImpl());
  };
  return static_cast<int>(std::ranges::find_if(values, isSame) - values.begin());
}

bool isDispatchIntercepted() {
  return !isWithin(c10::impl::tls_local_dispatch_key_set().included_, c10::default_included_set);
}

Number toNumber(const c10::IValue& value) {
  if (value.isDouble()) return value.toDouble();
  if (value.isInt()) return value.toInt();
  return value.toBool();
}

Signature::Signature() {
  const c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  add(static_cast<int64_t>(keys.included_.raw_repr()));
  add(static_cast<int64_t>(keys.excluded_.raw_repr()));
  add(pack(Tag::None, c10::GradMode::is_enabled(), cpuEngine.load(std::memory_order_relaxed),
           c10::get_default_dtype_as_scalartype(), areSavedTensorsHooked()));
  if (!keys.excluded_.has_all(c10::autocast_dispatch_keyset)) {
    add(pack(Tag::None, at::autocast::get_autocast_dtype(c10::kCPU),
             at::autocast::get_autocast_dtype(c10::kCUDA)));
  }
}

void Signature::add(const at::Tensor& tensor) {
  if (whyNotPlain(tensor) != nullptr) {
    add(pack(Tag::OtherTensor, tensor.defined()));
    isPlain_ = isPlain_ && !tensor.defined();
    return;
  }
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  const c10::IntArrayRef sizes = impl.sizes();
  const c10::IntArrayRef strides = impl.strides();
  const int gradientUse = !needsGradient(tensor) ? 0 : mayChangeUnseen(tensor) ? 1 : 2;
  isPlain_ = isPlain_ && gradientUse == 0;
  add(pack(Tag::PlainTensor, tensor.scalar_type(), static_cast<uint8_t>(impl.device().index()),
           alignmentOf(impl), impl.is_cuda(), gradientUse, sizes.size()));
  for (size_t i = 0; i < sizes.size(); ++i) {
    add(sizes[i]);
    add(strides[i]);
  }
}

void Signature::add(const c10::IValue& value, bool pinned) {
  leaves_.push_back(&value);
  if (value.isTensor()) {
    add(value.toTensor());
  } else if (value.isDouble()) {
    add(pack(Tag::Float, pinned));
    if (pinned) add(std::bit_cast<int64_t>(value.toDouble()));
  } else if (value.isInt()) {
    add(pack(Tag::Int, pinned));
    if (pinned) add(value.toInt());
  } else if (value.isBool()) {
    add(pack(Tag::Bool, value.toBool()));
  } else if (value.isNone()) {
    add(pack(Tag::None));
  } else if (value.isList()) {
    add(pack(Tag::List, value.toListRef().size()));
    addElements(value.toListRef());
  } else if (value.isTuple()) {
    add(pack(Tag::Tuple, value.toTupleRef().size()));
    addElements(value.toTupleRef().elements().asArrayRef());
  } else if (value.isDevice()) {
    add(pack(Tag::Device, value.toDevice().type(), static_cast<uint8_t>(value.toDevice().index())));
  } else if (value.isString()) {
    add(pack(Tag::String, value.toStringRef().size()));
    key_.append(value.toStringRef().begin(), value.toStringRef().end());
  } else {
    add(pack(Tag::Other));
    isPlain_ = false;
  }
}

void Signature::addElements(c10::ArrayRef<c10::IValue> elements) {
  for (const c10::IValue& element : elements) add(element, /*pinned=*/true);
}

}  // namespace braze::frontend
