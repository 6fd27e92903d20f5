#include "supervisor/host/cpu.h"

#include <sched.h>

#include <array>
#include <optional>
#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/text.h"
#include "supervisor/host/cgroup.h"

namespace spotter::internal {
namespace {

std::vector<int> AllowedCpus() {
  // One cpu_set_t holds 1,024 CPUs, and the kernel may be built for 8,192.
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return {0};
  std::vector<int> cpus;
  for (int cpu = 0; std::ssize(cpus) < CPU_COUNT_S(sizeof mask, mask.data()); ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

// Returns the cgroup's quota in CPUs, rounded up. Empty if it is "max" or -1, which mean no limit.
std::optional<int64_t> ReadQuota(const std::string& cgroup) {
  const auto read = [&](const char* file) { return ReadFile(cgroup + file).value_or("") + " "; };
  std::istringstream numbers(read("/cpu.max") + read("/cpu.cfs_quota_us") +
                             read("/cpu.cfs_period_us"));
  int64_t quota = 0;
  int64_t period = 0;
  if (numbers >> quota >> period && quota > 0 && period > 0) return (quota - 1) / period + 1;
  return std::nullopt;
}

}  // namespace

CpuBudget InspectCpus(const Variables& variables, const std::string& root) {
  CpuBudget budget{.allowed = AllowedCpus()};
  budget.report.set_count(static_cast<int>(budget.allowed.size()));
  budget.report.set_source("affinity");
  const auto limit = [&](int64_t count, const std::string& source, const std::string& pool) {
    if (count >= budget.report.count()) return;
    budget.report.set_count(static_cast<int>(count));
    budget.report.set_source(ValidUtf8(source));
    budget.pool = pool;
  };
  for (const std::string& cgroup : OwnCgroups("cpu", root)) {
    if (const std::optional<int64_t> quota = ReadQuota(cgroup))
      limit(*quota, "the cgroup quota of " + cgroup, cgroup);
  }
  // Slurm sets SLURM_CPUS_PER_TASK only on request. SLURM_CPUS_ON_NODE covers all of the job's
  // tasks on this node. `spotter exec` sets SPOTTER_CPUS.
  for (const char* name : {"SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "SPOTTER_CPUS"}) {
    if (int count = 0; absl::SimpleAtoi(ValueOf(variables, name), &count) && count > 0) {
      limit(count, name,
            absl::StrCat(ValueOf(variables, "SLURM_JOB_ID"), ".",
                         ValueOf(variables, "SLURM_PROCID")));
    }
  }
  return budget;
}

}  // namespace spotter::internal
