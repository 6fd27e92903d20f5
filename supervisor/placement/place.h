// Inspects the machine, decides where a child runs, and leases those resources. Thread-safe.

#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/placement/decide.h"
#include "supervisor/placement/xvfb.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {

struct Placed {
  // Copies the variables, CPUs, leases and limits to `launch`. Keep this object until it starts.
  void ApplyTo(Launch& launch) const;

  Placement placement;
  Variables variables;
  // Its state is UNKNOWN if there was no probe.
  CudaVerdict cuda;
  std::vector<HostFd> leases;
  std::shared_ptr<const Xvfb> xvfb;
  Resources asked;
  // The child is one of several, as in a pool, and the CPU budget has a CPU for each of them.
  bool may_spin = false;
};

// Waits for capacity if the request says so. Warns once about each kind of fallback.
absl::StatusOr<Placed> Place(const PlaceRequest& request, absl::Duration probe_limit,
                             const Cancellation* cancellation);

// Predicts where `count` such children would run now, without leasing or starting anything. Each
// element is a decision, or the NO_CAPACITY error that would make that child wait or fail.
absl::StatusOr<std::vector<absl::StatusOr<Decision>>> Plan(const PlaceRequest& request, int count,
                                                           absl::Duration probe_limit,
                                                           const Cancellation* cancellation);

}  // namespace spotter::internal
