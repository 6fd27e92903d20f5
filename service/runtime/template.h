// A template is a process that has done a service's slow start-up, and forks a service for each
// socket that its host passes to it. docs/protocol.md specifies the steps.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "service/runtime/session.h"

namespace spotter::runtime {

// The socket and directory that a forked service uses instead of the template's.
struct ForkedService {
  UniqueFd offered;
  std::string working_dir;
};

// Returns why a fork of this process would not work, as a clause, or "".
std::string FindObstacleToForking(const ServeOptions& options);

// Greets the host on `offered` as a template, and serves it. Returns a result only in each forked
// service, which then has its own output and is the child of a new `keeper`. The template itself
// returns an error, once the host has gone. If the process cannot be a template, its greeting says
// why, and the host kills it.
absl::StatusOr<ForkedService> ServeAsTemplate(UniqueFd offered, const std::string& keeper,
                                              const ServeOptions& options);

}  // namespace spotter::runtime
