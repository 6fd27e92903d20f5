// Finds this user's running services, whichever process started them. There is no daemon and no
// list to go stale: each service's keeper holds its working directory open, and /proc shows that.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"

namespace spotter::internal {

struct LiveService {
  pid_t pid = 0;
  // Tells the service from a later process with the same id.
  uint64_t start_time = 0;
  absl::Duration age;
  // The environment's id, or else a short form of the command.
  std::string environment;
  // The process that started the service.
  pid_t host_pid = 0;
  // The service has been stopped by a signal, such as Ctrl-Z.
  bool suspended = false;
  std::string working_dir;
  // The memory that the service and its children hold.
  uint64_t memory_bytes = 0;
};

// Marks `working_dir` as belonging to the service that this process has just started.
void AnnounceService(const std::string& working_dir, pid_t pid, std::string_view environment);

// Returns the services in the order in which they started.
std::vector<LiveService> ListLiveServices();

bool IsStillRunning(const LiveService& service);

}  // namespace spotter::internal
