#pragma once

#include "proto/host.pb.h"

namespace spotter::internal {

// The CPUs that a child of this thread may run on.
CpuReport InspectCpus();

}  // namespace spotter::internal
