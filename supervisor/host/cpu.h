#pragma once

#include <string>
#include <vector>

#include "proto/host.pb.h"
#include "supervisor/process/variables.h"

namespace spotter::internal {

struct CpuBudget {
  // The least of the affinity mask, the cgroup quotas and Slurm's allocation, and at least 1.
  CpuReport report;
  // The CPUs in the mask.
  std::vector<int> allowed;
  // Equal for processes that draw on the same quota or allocation.
  std::string pool;
};

// What a child of this thread may use. /proc and /sys are read under `root`.
CpuBudget InspectCpus(const Variables& variables, const std::string& root = "");

}  // namespace spotter::internal
