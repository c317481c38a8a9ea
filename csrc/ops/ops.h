// Everything that builds a Fusion from TensorViews.
#pragma once

#include "csrc/ops/activations.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/losses.h"
#include "csrc/ops/normalization.h"
#include "csrc/ops/products.h"
#include "csrc/ops/reductions.h"
#include "csrc/ops/views.h"
