#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/verdict.h"
#include "supervisor/env/environment.h"

namespace spotter {

struct CheckOptions {
  // The observations to check. Empty means all.
  std::vector<std::string> observations;
  // How many random actions to take.
  int64_t steps = 8;
  // The seed chooses the actions, and is also sent to the service as the seed of each episode.
  uint64_t seed = 0;
  // Gets each check's name as it begins, on the calling thread.
  std::function<void(std::string_view name)> on_progress;
};

struct CheckResult {
  // Each check's name and verdict, in the order in which they ran.
  std::vector<std::pair<std::string, Verdict>> checks;
  // OK if no check failed.
  absl::Status error;
};

// Tests a service against the protocol and the launch contract. Of `episodes`, it reads the
// benchmark and the action space. The returned status is an error only if the service was not to
// blame.
absl::StatusOr<CheckResult> CheckService(const EnvironmentSpec& spec,
                                         const CheckOptions& options = {},
                                         const ServiceOptions& service = {},
                                         const EpisodeOptions& episodes = {});

}  // namespace spotter
