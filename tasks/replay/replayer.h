#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "proto/crash_report.pb.h"
#include "supervisor/env/service.h"
#include "tools/spotter/flags.h"

namespace spotter::cli {

// Does again what a crash report records, or a part of it, each time on a new service.
class Replayer {
 public:
  // The flags override the report's command, device, transport and timeouts.
  // `report` must outlive this.
  Replayer(const CrashReport& report, const Flags& flags);

  const Program& program() const { return program_; }
  ServiceOptions& options() { return options_; }

  // The indices of all the episode's entries.
  std::vector<int> AllEntries() const;

  // Makes those actions and parameters' calls, then the call that failed. Returns the first error.
  absl::Status Play(const std::vector<int>& entries) const;

 private:
  const CrashReport& report_;
  Program program_;
  ServiceOptions options_;
};

}  // namespace spotter::cli
