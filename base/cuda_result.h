#pragma once

#include <string>

namespace spotter::cuda {

// CU_COMPUTEMODE_PROHIBITED. The default mode is 0.
inline constexpr int kProhibitedMode = 2;

// Returns text such as "CUDA_ERROR_NO_DEVICE (100)". The names come from our own table, because
// cuGetErrorName fails in the toolkit's stub and the host never loads the driver.
std::string ResultName(int result);

}  // namespace spotter::cuda
