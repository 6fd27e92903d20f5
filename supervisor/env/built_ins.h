#pragma once

#include <vector>

#include "supervisor/model/spec.h"

namespace spotter::internal {

// The environments whose services come with the library.
std::vector<EnvironmentSpec> BuiltIns();

}  // namespace spotter::internal
