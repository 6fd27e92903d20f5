#include "supervisor/host/cuda.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/process/paths.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {
namespace {

// Without persistence mode, a healthy driver takes seconds to set up a machine's GPUs.
constexpr absl::Duration kProbeTimeout = absl::Seconds(15);

bool Holds(std::string_view directory, std::string_view file) {
  return access(absl::StrCat(directory, "/", file).c_str(), F_OK) == 0;
}

// Where WSL 2, Colab, GKE, NixOS and Apptainer keep the driver.
std::string FindDriverDirectory() {
  for (const char* directory : {"/usr/lib/wsl/lib", "/usr/lib64-nvidia", "/usr/local/nvidia/lib64",
                                "/run/opengl-driver/lib", "/.singularity.d/libs"}) {
    if (Holds(directory, "libcuda.so.1")) return directory;
  }
  return "";
}

absl::Status ProbeCancelled() {
  return ToStatus(
      NewError(ServiceError::PLACE, ServiceError::CANCELLED, "the CUDA probe was cancelled"));
}

struct ProbeCache {
  struct Entry {
    CudaVerdict verdict;
    absl::Duration limit;
  };
  // Held for the whole of a probe, so that threads which start together share one.
  std::mutex mutex;
  std::map<Variables, Entry> entries;
};

}  // namespace

absl::StatusOr<CudaVerdict> ProbeCuda(const Variables& variables, absl::Duration limit,
                                      const Cancellation* cancellation) {
  const Deadline deadline(std::min(limit, kProbeTimeout), cancellation);
  if (deadline.cancelled()) return ProbeCancelled();
  ASSIGN_OR_RETURN(
      const std::unique_ptr<ProcessTree> probe,
      ProcessTree::Start({.command = {HelperPath("spotter-probe")}, .variables = variables}));
  const Wake wake = WaitFor(probe->exit_fd(), POLLIN, deadline);
  if (wake == Wake::kCancelled) return ProbeCancelled();

  const std::string module = ReadFile("/proc/driver/nvidia/version").value_or("");
  ProbeEvidence evidence{.exit = probe->Stop(absl::ZeroDuration()),
                         .driver_directory = FindDriverDirectory(),
                         .kernel_module = module.substr(0, module.find('\n'))};
  if (wake == Wake::kTimedOut) evidence.timed_out_after = deadline.budget();
  if (const auto found = variables.find("CUDA_VISIBLE_DEVICES"); found != variables.end()) {
    evidence.cuda_visible_devices = found->second;
  }
  CudaVerdict verdict = JudgeProbe(evidence);
  Log(LogLevel::kInfo, "CUDA probe: " + CudaReport::State_Name(verdict.report.state()));
  return verdict;
}

absl::StatusOr<CudaVerdict> ProbeCudaOnce(const Variables& variables, absl::Duration limit,
                                          const Cancellation* cancellation) {
  limit = std::min(limit, kProbeTimeout);
  auto& cache = PerProcess<ProbeCache>();
  const std::scoped_lock lock(cache.mutex);
  if (const auto found = cache.entries.find(variables); found != cache.entries.end()) {
    // What looked like a hang to an impatient caller may only have been slow.
    const ProbeCache::Entry& entry = found->second;
    if (!entry.verdict.dangerous || limit <= entry.limit) return entry.verdict;
  }
  ASSIGN_OR_RETURN(CudaVerdict verdict, ProbeCuda(variables, limit, cancellation));
  // Some hosts change a variable before every start.
  if (cache.entries.size() >= 64) cache.entries.clear();
  if (!verdict.passing) cache.entries[variables] = {verdict, limit};
  return verdict;
}

bool DriverFileIsVisible(const Variables& variables) {
  std::vector<std::string> directories = absl::StrSplit(ValueOf(variables, "LD_LIBRARY_PATH"),
                                                        absl::ByAnyChar(":;"), absl::SkipEmpty());
  directories.insert(directories.end(), {"/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"});
  const auto has_driver = [](const std::string& directory) {
    return Holds(directory, "libcuda.so.1") || Holds(directory, "libcuda.so");
  };
  return std::ranges::any_of(directories, has_driver) ||
         absl::StrContains(ReadFile("/etc/ld.so.cache").value_or(""), "/libcuda.so");
}

}  // namespace spotter::internal
