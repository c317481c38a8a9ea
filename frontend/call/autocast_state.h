// ATen/autocast_mode.h declares these too, but includes all of ATen.
#pragma once

#include <c10/core/DeviceType.h>
#include <c10/core/ScalarType.h>

// NOLINTBEGIN(readability-identifier-naming)
namespace at::autocast {

TORCH_API bool is_autocast_enabled(c10::DeviceType type);
TORCH_API void set_autocast_enabled(c10::DeviceType type, bool enabled);
TORCH_API c10::ScalarType get_autocast_dtype(c10::DeviceType type);
TORCH_API void set_autocast_dtype(c10::DeviceType type, c10::ScalarType dtype);
TORCH_API int increment_nesting();
TORCH_API int decrement_nesting();
TORCH_API void clear_cache();
TORCH_API bool is_autocast_cache_enabled();
TORCH_API void set_autocast_cache_enabled(bool enabled);

}  // namespace at::autocast
// NOLINTEND(readability-identifier-naming)
