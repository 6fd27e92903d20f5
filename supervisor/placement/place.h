// Looks at the machine, decides where a child runs, and holds that for it. Thread-safe.

#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/placement/decide.h"
#include "supervisor/placement/xvfb.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {

struct Placed {
  // Gives `launch` the variables, CPUs, leases and limits. Once it has started, this may be
  // destroyed.
  void ApplyTo(Launch& launch) const;

  Placement placement;
  Variables variables;
  // Its state is UNKNOWN if there was no probe.
  CudaVerdict cuda;
  std::vector<HostFd> leases;
  std::shared_ptr<const Xvfb> xvfb;
  Resources asked;
};

// Waits if the request says to, and warns of each kind of fallback once.
absl::StatusOr<Placed> Place(const PlaceRequest& request, absl::Duration probe_limit,
                             const Cancellation* cancellation);

// Where `count` such children would run if they were placed now. Holds and starts nothing.
// Each is a decision, or the NO_CAPACITY that it would wait or fail with.
absl::StatusOr<std::vector<absl::StatusOr<Decision>>> Plan(const PlaceRequest& request, int count,
                                                           absl::Duration probe_limit,
                                                           const Cancellation* cancellation);

}  // namespace spotter::internal
