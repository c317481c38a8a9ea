#pragma once

#include <cuda.h>

#include "test/mock_driver/state.h"

extern braze::test::MockDriver mockDriver;

template <class T>
CUresult give(T* result, T value) {
  *result = value;
  return CUDA_SUCCESS;
}

/// Adds the launch to the graph that is being captured. False if there is none.
bool captureLaunch(CUfunction function, void** arguments, void** extra);
