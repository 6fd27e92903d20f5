#pragma once

#include <vector>

#include "tasks/doctor/doctor.h"

namespace spotter::tasks {

// Tries each kernel feature that Spotter can do without, and returns those that are missing.
std::vector<Checkup::Lack> FindKernelLacks();

}  // namespace spotter::tasks
