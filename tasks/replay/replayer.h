#pragma once

#include <memory>
#include <vector>

#include "supervisor/recovery/restarter.h"
#include "supervisor/report/store.h"
#include "tasks/replay/replay.h"

namespace spotter::tasks {

// Replays all or part of a crash report, each time on a new service.
class Replayer {
 public:
  // `loaded` must outlive this object.
  Replayer(const internal::LoadedReport& loaded, ReplayOptions options);

  const Program& program() const { return program_; }
  ServiceOptions& options() { return options_.service; }

  // Fails if the report may not be run. Otherwise warns of any variables that it withheld.
  absl::Status CheckTrust() const;

  // Replays the whole report, and minimizes it if the options say so.
  ReplayResult Run();

  // The indices of all the episode's entries.
  std::vector<int> AllEntries() const;

  // Starts a service as the report's was started.
  absl::StatusOr<std::shared_ptr<internal::Restarter>> StartService() const;

  // Sends the entries with these indices, then makes the call that failed. Returns the first error.
  absl::Status Play(const std::vector<int>& entries) const;

 private:
  const internal::LoadedReport& loaded_;
  Program program_;
  ReplayOptions options_;
};

}  // namespace spotter::tasks
