// A child's environment variables.

#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "supervisor/process/process.h"

namespace spotter::internal {

using Variables = std::map<std::string, std::string>;

// The host's variables with `changes` applied. USAGE if a name or value cannot be passed on.
absl::StatusOr<Variables> ChildVariables(const VariableChanges& changes);

// "" if it is unset.
std::string ValueOf(const Variables& variables, const std::string& name);

// Puts `entry` first in a colon-separated list, such as LD_LIBRARY_PATH.
void PrependToList(Variables& variables, const std::string& name, const std::string& entry);

}  // namespace spotter::internal
