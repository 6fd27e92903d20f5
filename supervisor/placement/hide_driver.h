// Some services abort if libcuda loads and finds no GPU, yet run well if it cannot be loaded. To
// hide the driver, we put empty files with its names first on the library path. That breaks a
// program that links libcuda directly, so a start is never tried only with the driver hidden.

#pragma once

#include "supervisor/error/service_error.h"
#include "supervisor/placement/place.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {

enum class Driver { kVisible, kHidden };

// The first attempt hides the driver only if it hung or crashed the probe and `gpu_use` is unknown.
Driver FirstAttempt(const Placed& placed, GpuUse gpu_use);

// Whether to retry a start that failed with `error`, with the driver's visibility reversed.
bool ShouldRetryStart(const ServiceError& error, const Placed& placed, GpuUse gpu_use);

// Whether a start that failed in this way could go differently with the driver shown or hidden.
bool DriverMayBeToBlame(const ServiceError& error);

// `launch.scratch` must be set.
void HideDriver(Launch& launch);

}  // namespace spotter::internal
