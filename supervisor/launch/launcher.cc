#include "supervisor/launch/launcher.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/frame.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/model/space_catalog.h"

namespace spotter::internal {
namespace {

namespace fs = std::filesystem;

bool Exists(const std::string& directory) {
  std::error_code error;
  return directory == kInWorkingDirectory || fs::is_directory(directory, error);
}

// Makes `program` start although its directory has been deleted.
Program WithoutDirectory(Program program) {
  WarnOnce("deleted " + program.directory,
           absl::StrCat("the directory ", program.directory,
                        " has been deleted, so a new service runs in its own working directory"));
  if (std::string& file = program.command.front(); absl::StrContains(file, '/'))
    file = (fs::path(program.directory) / file).lexically_normal();
  program.directory = kInWorkingDirectory;
  return program;
}

absl::Status ValidateRecovery(const RecoveryOptions& options) {
  const RestartPolicy& policy = options.restarts;
  const auto negative = [](const auto& entry) { return entry.second < 0; };
  if (policy.max_restarts < 0 || std::ranges::any_of(policy.max_restarts_by_cause, negative) ||
      options.recycling.after_episodes < 0) {
    return UsageError("a count of restarts or of episodes must not be negative");
  }
  if (policy.window <= absl::ZeroDuration() || policy.first_backoff < absl::ZeroDuration() ||
      policy.max_backoff < absl::ZeroDuration()) {
    return UsageError("the restart window must be above zero, and a back-off must not be negative");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Launcher>> Launcher::Create(EnvironmentSpec spec,
                                                           ServiceOptions options) {
  RETURN_IF_ERROR(ValidateSpec(spec));
  RETURN_IF_ERROR(ValidateRecovery(options.recovery));
  const Recycling& recycling = options.recovery.recycling;
  if (!spec.address.empty() && (recycling.after_episodes > 0 || recycling.above_memory > 0))
    return UsageError("Spotter cannot recycle a service that it did not start");
  // A later start must find the same program, wherever the host has moved to.
  const bool had_directory = spec.program.directory.empty() || Exists(spec.program.directory);
  std::error_code deleted;
  spec.program.directory = fs::current_path(deleted) / spec.program.directory;
  if (spec.program.directory.empty()) spec.program.directory = kInWorkingDirectory;
  return std::shared_ptr<Launcher>(
      new Launcher(std::move(spec), std::move(options), had_directory));
}

absl::StatusOr<RunningService::Owner> Launcher::Launch(Device device) {
  RunningService::Owner service = TakeSpare(device);
  if (!service) {
    ServiceOptions options = options_;
    options.device = device;
    ASSIGN_OR_RETURN(service, Start(options));
  }
  // Spares are replaced only now, or one could take the resources that this service needs.
  Replenish();
  return service;
}

absl::Status Launcher::KeepSpares(int count) {
  if (count < 0) return UsageError("the count of spares must not be negative");
  std::unique_lock lock(mutex_);
  wanted_ = count;
  lock.unlock();
  absl::Status first_error;
  for (const Request<void>& start : Replenish()) first_error.Update(start.Wait());
  return first_error;
}

int Launcher::AwaitSpares() {
  starts_.Drain();
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(spares_.size());
}

void Launcher::StopSpares() {
  std::unique_lock lock(mutex_);
  wanted_ = 0;
  lock.unlock();
  starts_.Shutdown();
  lock.lock();
  const std::deque<RunningService::Owner> stopping = std::exchange(spares_, {});
  lock.unlock();
}

absl::StatusOr<RunningService::Owner> Launcher::Start(const ServiceOptions& options) const {
  if (!spec_.address.empty()) {
    return RunningService::Attach(
        spec_.address, options,
        options.recovery.enabled ? OnDisconnect::kFail : OnDisconnect::kCarryOn);
  }
  // The start comes first and the check second, because the directory can go at any moment.
  absl::StatusOr<RunningService::Owner> service =
      RunningService::Start(spec_.program, options, spec_.id, &templates_);
  if (service.ok() || CauseOf(service.status()) != ServiceError::USAGE || !had_directory_ ||
      Exists(spec_.program.directory))
    return service;
  return RunningService::Start(WithoutDirectory(spec_.program), options, spec_.id, &templates_);
}

RunningService::Owner Launcher::TakeSpare(Device device) {
  const auto will_do = [&](const RunningService::Owner& spare) {
    return device == options_.device ||
           spare->placement().device() ==
               (device == Device::kCuda ? Placement::CUDA : Placement::CPU);
  };
  while (true) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find_if(spares_, will_do);
    if (found == spares_.end()) return nullptr;
    RunningService::Owner spare = std::move(*found);
    spares_.erase(found);
    lock.unlock();
    if (spare->Check().ok()) return spare;
  }
}

std::vector<Request<void>> Launcher::Replenish() {
  std::unique_lock lock(mutex_);
  const int missing = std::max(wanted_ - starting_ - static_cast<int>(spares_.size()), 0);
  starting_ += missing;
  lock.unlock();
  std::vector<Request<void>> starts;
  starts.reserve(missing);
  for (int i = 0; i < missing; ++i)
    starts.push_back(starts_.Submit<void>([this] { return AddSpare(); }));
  return starts;
}

absl::Status Launcher::AddSpare() {
  ServiceOptions options = options_;
  // A spare must not queue for resources that a service in use will want back. Nor may it fall back
  // to the CPU, since it may have to replace a service that has a GPU.
  if (spec_.address.empty()) options.resources.when_full = WhenFull::kFail;
  absl::StatusOr<RunningService::Owner> spare = Start(options);
  if (!spare.ok())
    Log(LogLevel::kInfo, "a spare did not start: " + GetServiceError(spare.status()).summary());
  const std::scoped_lock lock(mutex_);
  --starting_;
  RETURN_IF_ERROR(spare.status());
  spares_.push_back(*std::move(spare));
  return absl::OkStatus();
}

}  // namespace spotter::internal
