#include <algorithm>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/placement/decide.h"

namespace spotter::internal {
namespace {

// Each library reads its variable once, as it loads, so they must be set before the child starts.
constexpr const char* kThreadVariables[] = {"OMP_NUM_THREADS", "MKL_NUM_THREADS",
                                            "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS",
                                            "RAYON_NUM_THREADS"};
// NumExpr rejects more threads than this, unless NUMEXPR_MAX_THREADS is raised too.
constexpr int kNumExprDefaultMaximum = 64;

// Reads OMP_NUM_THREADS as OpenMP does: it may be a list, whose first number is the count.
std::optional<int> InheritedThreads(const Variables& variables) {
  const std::string list = ValueOf(variables, "OMP_NUM_THREADS");
  int threads = 0;
  if (absl::SimpleAtoi(list.substr(0, list.find(',')), &threads) && threads > 0) return threads;
  return std::nullopt;
}

void SetThreads(int threads, bool overwrite, Decision& decision) {
  Variables& variables = decision.variables;
  if (!InheritedThreads(variables)) variables.erase("OMP_NUM_THREADS");
  for (const char* name : kThreadVariables) {
    if (overwrite || ValueOf(variables, name).empty()) variables[name] = absl::StrCat(threads);
  }
  if (threads > kNumExprDefaultMaximum)
    variables.try_emplace("NUMEXPR_MAX_THREADS", absl::StrCat(threads));
  decision.placement.set_threads(threads);
}

// Even an unpinned child leases specific CPUs, so that hosts whose masks overlap count correctly.
absl::Status Reserve(int count, bool pin, const Machine& machine, Decision& decision) {
  const CpuBudget& budget = machine.cpus;
  const int64_t pool = Digest(budget.pool);
  std::vector<int> free = budget.allowed;
  int64_t left = budget.report.count();
  for (const Lease& lease : machine.leases) {
    int64_t first = 0;
    if (lease.kind != Lease::kCpus || !absl::SimpleAtoi(lease.resource, &first)) continue;
    const auto taken =
        std::erase_if(free, [&](int cpu) { return cpu >= first && cpu - first < lease.amount; });
    if (lease.context == pool) left -= static_cast<int64_t>(taken);
  }
  left = std::clamp<int64_t>(left, 0, std::ssize(free));
  if (count > left) {
    return NoCapacity(
        absl::StrCat("a child needs ", count, count == 1 ? " CPU" : " CPUs", ", but ", left, " of ",
                     budget.report.count(), " are free (by ", budget.report.source(), ")"),
        /*fits_later=*/count <= budget.report.count(), "Ask for fewer.");
  }
  for (int i = 0; i < count; ++i) {
    if (i == 0 || free[i] != free[i - 1] + 1)
      decision.leases.push_back({Lease::kCpus, absl::StrCat(free[i]), 0, pool});
    ++decision.leases.back().amount;
    if (pin) decision.placement.add_pinned_cpus(free[i]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ChooseCpus(const Resources& wanted, const Machine& machine, Decision& decision) {
  const int budget = machine.cpus.report.count();
  const bool asked = wanted.cpus > 0;
  const int threads =
      asked ? wanted.cpus
            : InheritedThreads(decision.variables).value_or(std::max(budget / wanted.siblings, 1));
  if (asked || wanted.pin) {
    RETURN_IF_ERROR(
        Reserve(asked ? threads : std::min(threads, budget), wanted.pin, machine, decision));
  }
  SetThreads(threads, /*overwrite=*/asked, decision);
  return absl::OkStatus();
}

}  // namespace spotter::internal
