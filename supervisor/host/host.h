#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/host.pb.h"
#include "supervisor/guest/cancellation.h"
#include "supervisor/process/process.h"

namespace spotter {

struct InspectOptions {
  // Report what a child with these changes would see.
  VariableChanges variables;
  // A driver that has not answered by then counts as hung.
  absl::Duration timeout = absl::Seconds(15);
  const Cancellation* cancellation = nullptr;
};

// What this machine offers now. Thread-safe. Blocks while separate processes ask the CUDA driver
// and the X servers. A missing or broken one is part of the report; the errors are SYSTEM and
// CANCELLED.
absl::StatusOr<HostReport> InspectHost(const InspectOptions& options = {});

}  // namespace spotter
