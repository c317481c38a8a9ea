#include "frontend/aten/memory.h"

#include <ranges>
#include <utility>
#include <vector>

#include "csrc/base/arithmetic.h"
#include "csrc/ops/views.h"
#include "frontend/aten/strides.h"

namespace braze::aten {
namespace {

/// A kernel stores all of an input that it writes, which wastes time if little of it changes.
constexpr int64_t kMaxUnchangedElements = 1 << 16;
/// Each write goes through all the views between its target and the buffer.
constexpr int kMaxViewsUnderWrite = 64;

/// Frees a chain of views one by one, since it may be too long for recursion.
void destroy(TensorState* state) {
  thread_local std::vector<TensorState*>* pending = nullptr;
  if (pending != nullptr) return pending->push_back(state);
  std::vector<TensorState*> own = {state};
  pending = &own;
  while (!own.empty()) {
    const TensorState* next = own.back();
    own.pop_back();
    delete next;
  }
  pending = nullptr;
}

std::shared_ptr<TensorState> share(TensorState state) {
  return {new TensorState(std::move(state)), destroy};
}

}  // namespace

DataType Tensor::dtype() const { return state_->buffer->value.dtype(); }
const Geometry& Tensor::geometry() const { return state_->geometry; }
int64_t Tensor::elements() const { return product(sizes()); }
bool Tensor::isHostScalar() const { return state_->buffer->onHost; }

TensorView Tensor::value() const {
  const Buffer& buffer = *state_->buffer;
  // A chain of views may be too long for recursion.
  std::vector<TensorState*> stale;
  TensorState* view = state_.get();
  for (; view->base && view->writesSeen != buffer.writes; view = &view->base->state())
    stale.push_back(view);
  TensorView value = view->base ? view->value : buffer.value;
  for (TensorState* next : std::views::reverse(stale)) {
    value = next->value = next->lens.read(value);
    next->writesSeen = buffer.writes;
  }
  return value;
}

Tensor allocate(TensorView value, Sizes strides) {
  const Geometry geometry{value.node().sizes(), std::move(strides)};
  return Tensor(share({std::make_shared<Buffer>(Buffer{value, geometry}), geometry}));
}

Tensor viewOf(const Tensor& base, Geometry geometry, Lens lens) {
  const TensorState& from = base.state();
  Tensor view(share({from.buffer, std::move(geometry), base, std::move(lens), from.detached}));
  std::ignore = view.value();  // so that a bad view is declined by the call that makes it
  return view;
}

void write(const Tensor& target, TensorView value, bool bumpsVersion) {
  Buffer& buffer = *target.state().buffer;
  require(!buffer.onHost, "it writes to a CPU tensor");
  require(!mayOverlapItself(target.geometry()) && !mayOverlapItself(buffer.geometry),
          "elements of the written tensor share memory");
  const int64_t unchanged = product(buffer.geometry.sizes) - target.elements();
  require(buffer.input < 0 || unchanged <= std::max(kMaxUnchangedElements, target.elements()),
          "it writes a small part of a large argument");

  value = expand(roundTo(value, target.dtype()), toShape(target.sizes()));
  int views = 0;
  for (const TensorState* view = &target.state(); view->base; view = &view->base->state()) {
    require(++views <= kMaxViewsUnderWrite, "it writes through more than 64 views of views");
    require(view->lens.write != nullptr, "it writes through a detached or expanded view");
    value = view->lens.write(view->base->value(), value);
  }
  replaceValue(buffer, value);
  buffer.hasNewVersion |= bumpsVersion;
}

void replaceValue(Buffer& buffer, TensorView value) {
  buffer.value = value;
  ++buffer.writes;
}

}  // namespace braze::aten
