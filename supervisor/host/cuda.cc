#include "supervisor/host/cuda.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <re2/re2.h>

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

// Without persistence mode, NVML takes seconds to set up a machine's GPUs.
constexpr absl::Duration kNvmlTimeout = absl::Seconds(15);

bool HasFile(std::string_view directory, std::string_view file) {
  return access(absl::StrCat(directory, "/", file).c_str(), F_OK) == 0;
}

// Where WSL 2, Colab, GKE, NixOS and Apptainer keep the driver.
std::string FindDriverDirectory() {
  for (const char* directory : {"/usr/lib/wsl/lib", "/usr/lib64-nvidia", "/usr/local/nvidia/lib64",
                                "/run/opengl-driver/lib", "/.singularity.d/libs"}) {
    if (HasFile(directory, "libcuda.so.1")) return directory;
  }
  return "";
}

absl::Status ProbeCancelled() {
  return CancelledError(ServiceError::PLACE, "the CUDA probe was cancelled");
}

struct ProbeCache {
  struct Answer {
    CudaVerdict verdict;
    absl::Duration limit;
  };
  std::mutex mutex;
  std::map<Variables, Answer> answers;
  // The probes in progress, which concurrent callers share. Each eventfd is signalled at the end.
  std::map<std::pair<Variables, absl::Duration>, std::shared_ptr<HostFd>> running;
};

}  // namespace

absl::StatusOr<CudaVerdict> ProbeCuda(const Variables& variables, absl::Duration limit,
                                      const Cancellation* cancellation) {
  RETURN_IF_ERROR(CheckNotInherited(cancellation));
  const Deadline deadline(limit, cancellation);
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
  auto& cache = PerProcess<ProbeCache>();
  const std::pair key(variables, limit);
  std::unique_lock lock(cache.mutex);
  if (const auto found = cache.running.find(key); found != cache.running.end()) {
    const std::shared_ptr<HostFd> ended = found->second;
    lock.unlock();
    const Deadline deadline(absl::InfiniteDuration(), cancellation);
    // The other thread's own deadline bounds this wait.
    if (WaitFor(ended->get(), POLLIN, deadline) == Wake::kCancelled) return ProbeCancelled();
    lock.lock();
  }
  if (const auto found = cache.answers.find(variables); found != cache.answers.end()) {
    // A driver that seemed to hang may only have been slow, so probe again if this limit is longer.
    const ProbeCache::Answer& answer = found->second;
    if (!answer.verdict.dangerous || limit <= answer.limit) return answer.verdict;
  }

  ASSIGN_OR_RETURN(HostFd event, HostFd::EventFd());
  const auto ended = std::make_shared<HostFd>(std::move(event));
  cache.running[key] = ended;
  lock.unlock();
  absl::StatusOr<CudaVerdict> verdict = ProbeCuda(variables, limit, cancellation);
  lock.lock();
  cache.running.erase(key);
  eventfd_write(ended->get(), 1);
  // Bound the cache, because some hosts change a variable before every start.
  if (cache.answers.size() >= 64) cache.answers.clear();
  if (verdict.ok() && !verdict->passing) cache.answers[variables] = {*verdict, limit};
  return verdict;
}

absl::Status AddGpuLoads(const Variables& variables, const Cancellation* cancellation,
                         CudaReport& report) {
  if (report.devices().empty()) return absl::OkStatus();
  Launch launch{.command = {HelperPath("spotter-probe")}, .variables = variables};
  for (const CudaReport::Gpu& gpu : report.devices()) launch.command.push_back(gpu.uuid());
  ASSIGN_OR_RETURN(const std::unique_ptr<ProcessTree> probe, ProcessTree::Start(launch));
  if (WaitFor(probe->exit_fd(), POLLIN, Deadline(kNvmlTimeout, cancellation)) == Wake::kCancelled)
    return ProbeCancelled();
  const std::string output = probe->Stop(absl::ZeroDuration()).stdout_tail;
  for (CudaReport::Gpu& gpu : *report.mutable_devices()) {
    int used = 0;
    int free = 0;
    int processes = 0;
    int mps_clients = 0;
    if (RE2::PartialMatch(output,
                          "spotter-probe load " + RE2::QuoteMeta(gpu.uuid()) +
                              R"( (\d+) (\d+) (-?\d+) (-?\d+)\n)",
                          &used, &free, &processes, &mps_clients)) {
      gpu.set_used_memory_mib(used);
      gpu.set_free_memory_mib(free);
      if (const int count = gpu.mps() ? mps_clients : processes; count >= 0)
        gpu.set_processes(count);
    }
  }
  return absl::OkStatus();
}

bool DriverFileIsVisible(const Variables& variables) {
  std::vector<std::string> directories = absl::StrSplit(ValueOf(variables, "LD_LIBRARY_PATH"),
                                                        absl::ByAnyChar(":;"), absl::SkipEmpty());
  directories.insert(directories.end(), {"/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"});
  const auto has_driver = [](const std::string& directory) {
    return HasFile(directory, "libcuda.so.1") || HasFile(directory, "libcuda.so");
  };
  return std::ranges::any_of(directories, has_driver) ||
         absl::StrContains(ReadFile("/etc/ld.so.cache").value_or(""), "/libcuda.so");
}

}  // namespace spotter::internal
