#pragma once

#include <string>

namespace spotter::cuda {

// CU_COMPUTEMODE_PROHIBITED. The default mode is 0.
inline constexpr int kProhibitedMode = 2;

// "CUDA_ERROR_NO_DEVICE (100)". The names are our own table, because the toolkit's stub fails
// cuGetErrorName too and the host never loads the driver.
std::string ResultName(int result);

}  // namespace spotter::cuda
