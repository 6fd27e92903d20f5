#pragma once

#include <array>

#include "supervisor/process/keeper/messages.h"

namespace spotter::internal {

// Starts the program with default signal actions. It is killed if the keeper dies. It inherits only
// kPassedFd and `stdio`, in which -1 means /dev/null.
StartReport LaunchProgram(const KeeperRequest& request, const std::array<int, 3>& stdio);

}  // namespace spotter::internal
