// When a Ray worker exits, it sends SIGKILL to its direct children. A keeper that died in that way
// would leave its program's children and its directory behind. A shield is a process that stands
// between the host and the keeper and takes that signal. The keeper outlives it, and cleans up.

#pragma once

#include <sys/types.h>

namespace spotter::internal {

// Forks, and returns the shield's id in the child, which goes on as the keeper. The calling process
// becomes the shield: it closes its descriptors, passes SIGTERM on, and exits when the host or the
// keeper does. If the fork fails, the calling process stays the keeper, and gets `host` back.
pid_t ForkBehindShield(pid_t host);

}  // namespace spotter::internal
