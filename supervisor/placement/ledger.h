// Who holds which GPUs, CPUs and screens, across all of a user's host processes, with no daemon.
//
// A lease is a listening Unix socket in the abstract namespace, whose name holds the whole record.
// /proc/net/unix lists the leases, and the kernel releases each when its holder exits, leaving no
// file. To wait for a lease to end, connect to it and wait for the hang-up.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/guest/host_fd.h"
#include "supervisor/guest/wait.h"
#include "supervisor/process/variables.h"

namespace spotter::internal {

struct Lease {
  enum Kind : char { kGpu = 'g', kCpus = 'c', kScreen = 's' };

  Kind kind = kGpu;
  // A GPU's UUID, the first CPU of a range, or a screen's Digest(). At most 40 bytes, and no '/'.
  std::string resource;
  // MiB of GPU memory, or how many CPUs.
  int64_t amount = 0;
  // For a GPU, the MiB that other programs were using. For CPUs, the Digest() of CpuBudget::pool.
  int64_t context = 0;
  bool exclusive = false;
};

// A 32-bit hash of `text` that is the same in every process.
int64_t Digest(std::string_view text);

// The leases in the text of /proc/net/unix whose names start with `prefix`, by name. Pure.
std::map<std::string, Lease> ParseLeases(std::string_view table, std::string_view prefix);

// One placement's use of the ledger. Not thread-safe.
class Ledger {
 public:
  // Hosts with different values of SPOTTER_LEASE_SCOPE do not see each other's leases.
  explicit Ledger(const Variables& variables);

  // Locks out other placements until Grant() or Close(), and returns the active leases.
  absl::StatusOr<std::vector<Lease>> Open();

  // Creates the leases and unlocks. A lease lasts until every copy of its descriptor is closed.
  absl::StatusOr<std::vector<HostFd>> Grant(const std::vector<Lease>& leases);

  void Close() { lock_.Close(); }

  // Waits until one of the leases that Open() returned has ended.
  Wake Await(const Deadline& deadline);

 private:
  absl::Status Lock();

  const std::string prefix_;
  HostFd lock_;
  std::map<std::string, Lease> active_;
  // Connections to leases. They are reused, because even a closed one stays in the lease's backlog.
  std::map<std::string, HostFd> watches_;
};

}  // namespace spotter::internal
