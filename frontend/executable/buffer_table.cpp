#include "frontend/executable/buffer_table.h"

#include <algorithm>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/extents.h"

namespace braze::frontend {
namespace {

const c10::StorageImpl* storageOf(const at::Tensor& tensor) {
  return tensor.storage().unsafeGetStorageImpl();
}

int64_t startOf(const at::Tensor& tensor) {
  return tensor.storage_offset() * tensor.element_size();
}

TensorRef refTo(const at::Tensor& tensor, int buffer, int64_t offset) {
  return {buffer,
          tensor.scalar_type(),
          c10::DimVector(tensor.sizes()),
          c10::DimVector(tensor.strides()),
          offset,
          tensor.requires_grad(),
          tensor.is_view()};
}

}  // namespace

BufferTable::BufferTable(Executable& executable, const Signature& signature)
    : executable_(executable) {
  const auto tensorAt = [&](int leaf) -> const at::Tensor& {
    return signature.leaf(leaf).toTensor();
  };
  std::vector<int> leaves;
  for (int leaf = 0; leaf < signature.leaves(); ++leaf) {
    if (signature.leaf(leaf).isTensor() && tensorAt(leaf).defined() &&
        tensorAt(leaf).device() == executable.device && tensorAt(leaf).numel() > 0) {
      leaves.push_back(leaf);
    }
  }
  std::ranges::stable_sort(leaves, {}, [&](int leaf) { return startOf(tensorAt(leaf)); });
  for (const int leaf : leaves) {
    const at::Tensor& tensor = tensorAt(leaf);
    const auto known = storages_.find(storageOf(tensor));
    Place place = known != storages_.end() ? known->second.places.back() : Place{kNoBuffer};
    if (place.buffer == kNoBuffer ||
        startOf(tensor) >= place.start + executable.buffers[place.buffer].bytes) {
      const Buffer buffer{.leaf = leaf,
                          .misalignment = static_cast<int>(addressOf(tensor) % kBufferAlignment)};
      place = {addBuffer(tensor, startOf(tensor), buffer), startOf(tensor)};
    }
    const int64_t offset = startOf(tensor) - place.start;
    int64_t& bytes = executable.buffers[place.buffer].bytes;
    bytes = std::max(bytes, offset + spannedBytes(tensor));
    executable.arguments.push_back({leaf, place.buffer, offset});
  }
}

std::optional<TensorRef> BufferTable::find(const at::Tensor& tensor) const {
  if (whyNotPlain(tensor) != nullptr || tensor.device() != executable_.device) return std::nullopt;
  if (tensor.numel() == 0) return refTo(tensor, kNoBuffer, 0);
  const auto known = storages_.find(storageOf(tensor));
  if (known == storages_.end()) return std::nullopt;
  for (const Place& place : known->second.places) {
    const int64_t offset = startOf(tensor) - place.start;
    if (offset >= 0 && offset % tensor.element_size() == 0 &&
        offset + spannedBytes(tensor) <= executable_.buffers[place.buffer].bytes) {
      return refTo(tensor, place.buffer, offset / tensor.element_size());
    }
  }
  return std::nullopt;
}

TensorRef BufferTable::add(const at::Tensor& tensor, int step) {
  const auto bytes = static_cast<int64_t>(tensor.storage().nbytes());
  return refTo(tensor, addBuffer(tensor, 0, {bytes, step, step}), tensor.storage_offset());
}

bool BufferTable::isFreed(const Argument& argument) const {
  return owners_[argument.buffer]->storage.expired();
}

int BufferTable::addBuffer(const at::Tensor& tensor, int64_t start, Buffer buffer) {
  Known& known =
      storages_.try_emplace(storageOf(tensor), Known{tensor.storage().getWeakStorageImpl()})
          .first->second;
  known.places.push_back({count(executable_.buffers), start});
  owners_.push_back(&known);
  executable_.buffers.push_back(buffer);
  return known.places.back().buffer;
}

}  // namespace braze::frontend
