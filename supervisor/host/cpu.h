#pragma once

#include <string>
#include <vector>

#include "proto/host.pb.h"
#include "supervisor/process/variables.h"

namespace spotter::internal {

struct CpuBudget {
  // The count is the least of the affinity mask, cgroup quotas and Slurm's share, and at least 1.
  CpuReport report;
  // The CPUs in the affinity mask.
  std::vector<int> allowed;
  // Identifies the quota or allocation, so that processes which share one can count it together.
  std::string pool;
};

// Returns the CPUs that a child of this thread may use. /proc and /sys are read under `root`.
CpuBudget InspectCpus(const Variables& variables, const std::string& root = "");

}  // namespace spotter::internal
