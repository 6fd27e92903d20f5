// Some services abort whenever libcuda loads and finds no GPU, yet run well where it cannot be
// loaded. Empty files under its names, first on the library path, make it unloadable. That kills a
// program that links libcuda directly, so it is never the only thing tried.

#pragma once

#include "supervisor/error/service_error.h"
#include "supervisor/placement/place.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {

enum class Driver { kAsItIs, kHidden };

// As it is, unless the driver hung or crashed the probe.
Driver FirstAttempt(const Placed& placed, GpuUse gpu_use);

// Whether to follow a first attempt that failed with `error` by one of the other kind.
bool DeservesOtherAttempt(const ServiceError& error, const Placed& placed, GpuUse gpu_use);

// Whether a start that failed in this way could go differently with the driver shown or hidden.
bool DriverMayBeToBlame(const ServiceError& error);

// `launch.scratch` must be set.
void HideDriver(Launch& launch);

}  // namespace spotter::internal
