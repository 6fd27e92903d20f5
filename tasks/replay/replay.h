#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "supervisor/env/service.h"

namespace spotter {

struct ReplayOptions {
  // A command to run in place of the report's, such as another build of the service.
  std::vector<std::string> command;
  // The report supplies the resources, and the device and transport unless they are chosen here.
  ServiceOptions service;
  // If these are unset, the report's timeouts apply.
  std::optional<absl::Duration> start_timeout;
  std::optional<absl::Duration> call_timeout;
  // Drops every action that the failure does not need, and stores a report of the rest.
  bool minimize = false;
  // A report can run any code, so one from outside the user's own store is refused without this.
  bool trust = false;
  // Gets a line before each trial of `minimize`, on the calling thread.
  std::function<void(std::string_view line)> on_progress;
};

struct ReplayResult {
  bool reproduced = false;
  // The report's error, and what happened this time.
  ServiceError recorded;
  absl::Status outcome;
  // The actions that were replayed, by name.
  std::vector<std::string> actions;
  // Not OK if `minimize` was cut short. The other fields then hold the shortest episode so far.
  absl::Status error;
};

// Does again what a crash report records. `report` is an id, a path, or empty for the newest.
absl::StatusOr<ReplayResult> ReplayCrash(const std::string& report,
                                         const ReplayOptions& options = {});

}  // namespace spotter
