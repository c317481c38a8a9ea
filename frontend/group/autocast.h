#pragma once

#include <c10/core/DeviceType.h>

#include <vector>

#include "frontend/aten/translator.h"

namespace braze::frontend {

/// Changes the arguments of an operator as this thread's autocast mode would in eager.
void applyAutocast(const c10::FunctionSchema& schema, std::vector<aten::Value>& arguments,
                   c10::DeviceType device, aten::Translator& translator);

}  // namespace braze::frontend
