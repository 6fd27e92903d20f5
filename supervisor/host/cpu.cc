#include "supervisor/host/cpu.h"

#include <sched.h>

#include <algorithm>
#include <array>

namespace spotter::internal {

CpuReport InspectCpus() {
  // One cpu_set_t holds 1,024 CPUs, and the kernel may be built for 8,192.
  std::array<cpu_set_t, 8> mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  CpuReport report;
  report.set_count(std::max(1, CPU_COUNT_S(sizeof mask, mask.data())));
  report.set_source("affinity");
  return report;
}

}  // namespace spotter::internal
