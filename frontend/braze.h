// All that a C++ program needs: building a Fusion, scheduling it, running it, and `enable`.
#pragma once

#include "csrc/base/error.h"
#include "csrc/ir/fusion.h"
#include "csrc/ops/ops.h"
#include "frontend/enable.h"
#include "frontend/executor.h"
#include "runtime/device.h"
#include "runtime/stats.h"
#include "runtime/tune.h"
#include "scheduler/schedule.h"
