#pragma once

#include "absl/status/statusor.h"
#include "service/loop_tool/backend.h"

namespace spotter::loop_tool {

// Runs the schedule, checks its output, and returns billions of additions a second.
//
// The worst schedules take minutes for one run, so a slow one is timed on only its first
// elements. No run is planned to last over 160 ms, and a measurement makes about five.
absl::StatusOr<double> MeasureGigaflops(const Schedule& schedule, Backend& backend, Arrays& arrays);

}  // namespace spotter::loop_tool
