// The manifests that are compiled into the library, from the folder manifests/. Thread-safe.

#pragma once

#include <string_view>
#include <vector>

#include "supervisor/env/manifest.h"

namespace spotter::internal {

const std::vector<Manifest>& BuiltIns();

// Returns null if no built-in environment has this id.
const Manifest* FindBuiltIn(std::string_view id);

}  // namespace spotter::internal
