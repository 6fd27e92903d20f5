// The only place where the host creates a process.

#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace spotter::internal {

// Starts `program` in a new process group, with every signal blocked and no variables. It
// keeps `fds` under their own numbers; negative ones are skipped. The caller must reap it.
absl::StatusOr<pid_t> SpawnHelper(const std::string& program, const std::vector<std::string>& args,
                                  const std::vector<int>& fds, bool new_session);

}  // namespace spotter::internal
