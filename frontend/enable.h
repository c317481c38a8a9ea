#pragma once

namespace braze {

/// Makes Braze the fuser of all TorchScript that this process optimises from now on. With
/// `emulate` it takes CPU tensors too, and runs their kernels on the emulator.
void enable(bool emulate = false);

/// Goes back to PyTorch's own fuser. Graphs that were optimised meanwhile keep their groups.
void disable();

}  // namespace braze
