#include "tasks/doctor/doctor.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "supervisor/env/lookup.h"
#include "supervisor/error/errors.h"
#include "supervisor/report/store.h"
#include "tasks/doctor/kernel.h"

namespace spotter {
namespace {

std::string WhyReportsCannotBeStored() {
  std::filesystem::path path = internal::StoreDirectory();
  if (path.empty()) return "HOME is not set";
  // The store is created with the first report, so judge the nearest directory that exists.
  while (access(path.c_str(), W_OK) != 0) {
    if (errno != ENOENT || !path.has_relative_path())
      return absl::StrCat(path.string(), ": ", ErrnoText(errno));
    path = path.parent_path();
  }
  return IsFull(path) ? absl::StrCat(path.string(), ": ", ErrnoText(ENOSPC)) : "";
}

std::vector<Checkup::Problem> FindProblems(const HostReport& host) {
  std::vector<Checkup::Problem> problems;
  const CudaReport& cuda = host.cuda();
  if (cuda.state() != CudaReport::READY) problems.push_back({cuda.reason(), cuda.hint()});
  if (!cuda.visibility_problem().empty())
    problems.push_back({cuda.visibility_problem(), "Correct it. `nvidia-smi -L` lists the GPUs."});
  for (const CudaReport::Gpu& gpu : cuda.devices()) {
    if (gpu.mode() != CudaReport::Gpu::PROHIBITED) continue;
    problems.push_back({gpu.uuid() + " has its compute mode set to prohibited",
                        "As root: nvidia-smi -c DEFAULT -i " + gpu.uuid()});
  }
  const char* inherited = getenv("OMP_NUM_THREADS");
  if (int threads = 0; inherited && absl::SimpleAtoi(inherited, &threads) &&
                       (threads > host.cpu().count() || (threads == 1 && host.cpu().count() > 1))) {
    problems.push_back(
        {absl::StrCat("children inherit OMP_NUM_THREADS=", threads, ", and the CPUs number ",
                      host.cpu().count()),
         "If that is not meant, unset it or give " + internal::OptionName("cpus") + "."});
  }
  for (const DisplayReport& display : host.displays()) {
    if (!display.usable())
      problems.push_back(
          {absl::StrCat("display ", display.name(), ": ", display.reason()), display.hint()});
  }
  if (std::ranges::none_of(host.displays(), &DisplayReport::usable) && host.xvfb().empty()) {
    problems.push_back({"a program that needs an X display cannot run",
                        "Install Xvfb: the package is xvfb on Debian and Ubuntu."});
  }
  if (const std::string why = WhyReportsCannotBeStored(); !why.empty()) {
    problems.push_back({"crash reports cannot be stored: " + why,
                        "Set XDG_STATE_HOME to a directory that you can write to."});
  }
  return problems;
}

}  // namespace

absl::StatusOr<Checkup> Doctor(const ServiceOptions& options) {
  Checkup checkup;
  ASSIGN_OR_RETURN(checkup.host, InspectHost({.timeout = options.start_timeout,
                                              .cancellation = options.cancellation.get()}));
  checkup.problems = FindProblems(checkup.host);
  checkup.kernel_lacks = tasks::FindKernelLacks();
  const internal::EnvironmentListing listing = internal::ListRegistry();
  for (const internal::EnvironmentListing::Fault& fault : listing.faults) {
    const ServiceError error = GetServiceError(fault.error);
    checkup.problems.push_back({error.summary(), error.hint()});
  }
  for (const EnvironmentSpec& spec : listing.specs) {
    if (spec.compiler.empty() ||
        std::ranges::count(checkup.compilers, spec.compiler, &Checkup::Compiler::name) > 0)
      continue;
    absl::StatusOr<Service> service = Service::Start(
        spec.program, {.cancellation = options.cancellation, .crash_reports = false});
    const auto version = service.ok() ? service->GetVersion() : service.status();
    const ServiceError error = GetServiceError(version.status());
    if (error.cause() == ServiceError::CANCELLED) return version.status();
    checkup.compilers.push_back(
        {spec.id, spec.compiler, version.ok() ? version->compiler_version() : "", error});
    if (!version.ok()) checkup.problems.push_back({error.summary(), error.hint()});
  }
  return checkup;
}

}  // namespace spotter
