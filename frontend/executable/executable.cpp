#include "frontend/executable/executable.h"

#include <bit>
#include <map>
#include <sstream>
#include <utility>

#include "csrc/base/containers.h"

namespace braze::frontend {
namespace {

void printTensors(std::ostream& out, const std::vector<TensorRef>& tensors) {
  for (const TensorRef& tensor : tensors) {
    out << (&tensor == tensors.data() ? "" : ", ");
    out << (tensor.buffer == kNoBuffer ? "empty" : c10::str("b", tensor.buffer));
    if (tensor.offset != 0) out << "+" << tensor.offset;
    out << ":" << tensor.dtype << c10::IntArrayRef(tensor.sizes)
        << c10::IntArrayRef(tensor.strides);
  }
}

}  // namespace

at::Tensor TensorRef::on(c10::Storage storage, int64_t start) const {
  const c10::DispatchKeySet keys(storage.device().is_cuda() ? c10::DispatchKey::CUDA
                                                            : c10::DispatchKey::CPU);
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys,
                                                               c10::scalarTypeToTypeMeta(dtype));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(c10::IntArrayRef(sizes),
                                                      c10::IntArrayRef(strides), start + offset);
  // Even without autograd, matmul picks its formula by this.
  if (requiresGrad) tensor.set_requires_grad(true);
  return tensor;
}

bool TensorRef::hasLayoutOf(const at::Tensor& tensor) const {
  return tensor.scalar_type() == dtype && tensor.sizes() == c10::IntArrayRef(sizes) &&
         tensor.strides() == c10::IntArrayRef(strides) && tensor.storage_offset() == offset;
}

Tensors Step::run(Tensors tensors, FusionArguments launch) const {
  if (!kernels) {
    Stack stack;
    arguments.push(nullptr, tensors, 0, stack);
    call(stack);
    return tensorsIn(stack);
  }
  for (const at::Tensor& input : tensors) launch.inputs.push_back(&input);
  Tensors outputs = kernels->run(launch);
  const auto overwritten =
      std::ranges::remove_if(outputs, [](const at::Tensor& x) { return !x.defined(); });
  outputs.erase(overwritten.begin(), overwritten.end());
  return outputs;
}

int Executable::launches() const {
  int total = 0;
  for (const Step& step : steps) {
    total += step.kernels && step.kernels->program() ? step.kernels->program()->kernels() : 1;
  }
  return total;
}

Tensors Executable::operandsOf(const Step& step,
                               c10::function_ref<uintptr_t(int)> addressOf) const {
  std::map<int, c10::Storage> borrowed;
  Tensors tensors;
  for (const TensorRef& operand : step.operands) {
    c10::Storage& storage = borrowed[operand.buffer];
    if (!storage) {
      const bool isEmpty = operand.buffer == kNoBuffer;
      storage = {
          c10::Storage::use_byte_size_t(),
          static_cast<size_t>(isEmpty ? 0 : buffers[operand.buffer].bytes),
          c10::DataPtr(std::bit_cast<void*>(isEmpty ? 0 : addressOf(operand.buffer)), device)};
    }
    tensors.push_back(operand.on(storage));
  }
  return tensors;
}

Tensors tensorsIn(c10::ArrayRef<c10::IValue> values) {
  Tensors tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
    if (value.isList() || value.isTuple()) tensors.append(tensorsIn(elementsOf(value)));
  }
  return tensors;
}

std::string toString(const Executable& executable) {
  std::ostringstream out;
  for (int i = 0; i < count(executable.buffers); ++i) {
    const Buffer& buffer = executable.buffers[i];
    out << "b" << i << ": " << buffer.bytes << " bytes";
    if (buffer.isArgument()) {
      out << ", argument " << buffer.leaf;
    } else {
      out << ", steps " << buffer.firstStep << " to " << buffer.lastStep;
    }
    out << (buffer.isWritten ? ", written" : "") << (buffer.isResult ? ", result" : "") << "\n";
  }
  for (int i = 0; i < count(executable.steps); ++i) {
    const Step& step = executable.steps[i];
    out << i << ": ";
    printTensors(out, step.results);
    out << " = " << step.name << "(";
    printTensors(out, step.operands);
    out << ")\n";
  }
  out << "return ";
  printTensors(out, executable.resultTensors);
  return out.str();
}

}  // namespace braze::frontend
