#pragma once

#include <vector>

#include "supervisor/env/spec.h"

namespace spotter::internal {

// The environments whose services come with the library.
std::vector<EnvironmentSpec> BuiltIns();

}  // namespace spotter::internal
