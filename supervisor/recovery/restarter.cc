#include "supervisor/recovery/restarter.h"

#include <unistd.h>

#include <chrono>
#include <optional>
#include <utility>

#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"

namespace spotter::internal {
namespace {

// The id under which a failed start is charged. No generation has this number.
constexpr int64_t kFailedStart = -1;

absl::Status RestartCancelled() {
  return CancelledError(ServiceError::START, "the restart was cancelled");
}

}  // namespace

absl::StatusOr<std::shared_ptr<Restarter>> Restarter::Start(std::shared_ptr<Launcher> launcher,
                                                            Device device) {
  ASSIGN_OR_RETURN(RunningService::Owner first, launcher->Launch(device));
  return std::shared_ptr<Restarter>(new Restarter(std::move(launcher), device, std::move(first)));
}

Restarter::Restarter(std::shared_ptr<Launcher> launcher, Device asked, RunningService::Owner first)
    : launcher_(std::move(launcher)),
      asked_(asked),
      placed_(first->placement().device()),
      budget_(options().recovery.restarts),
      random_(std::chrono::steady_clock::now().time_since_epoch().count() + getpid()),
      generation_{std::move(first)} {}

Restarter::Generation Restarter::current() const {
  const auto held = HoldOffFork();
  return generation_;
}

absl::StatusOr<Restarter::Generation> Restarter::EnsureRunning() {
  Generation generation = current();
  if (generation.service->failure().ok()) return generation;
  return Restart(/*for_reset=*/false);
}

absl::StatusOr<Restarter::Generation> Restarter::EnsureRunningForReset() {
  Generation generation = current();
  absl::Status health = generation.service->Check();
  if (generation.service->HasLostItsFiles()) health = generation.service->EndForLostFiles();
  if (health.ok()) return generation;
  // A death during a call was that call's error, but the user has not heard of one while idle.
  const ServiceError death = GetServiceError(health);
  const bool news = death.method().empty() && death.cause() != ServiceError::CLOSED;
  Log(news ? LogLevel::kWarning : LogLevel::kInfo, death.summary() + "; starting again");
  return Restart(/*for_reset=*/true);
}

absl::StatusOr<Restarter::Generation> Restarter::Restart(bool for_reset) {
  const Cancellation* cancellation = options().cancellation.get();
  const Gate::Pass pass =
      restarting_.Enter(Gate::kAlone, Deadline(absl::InfiniteDuration(), cancellation));
  if (!pass) return RestartCancelled();
  Generation old = current();
  const absl::Status death = old.service->failure();
  if (death.ok()) return old;
  if (std::exchange(accounted_, old.number) != old.number) {
    last_failure_ = GetServiceError(death);
    budget_.Charge(old.number, last_failure_, Now());
  }

  for (int failures = 0;; ++failures) {
    const ServiceError::Cause cause = last_failure_.cause();
    std::optional<absl::Duration> pause =
        budget_.Backoff(cause, Now(), std::uniform_real_distribution()(random_));
    if (for_reset && failures == 0 && (!pause || !options().recovery.enabled)) {
      budget_.Clear();
      pause = absl::ZeroDuration();
    }
    if (!pause || failures > budget_.LimitFor(cause)) return GiveUp(death);
    if (WaitForAny({}, Deadline(*pause, cancellation)) == Wake::kCancelled)
      return RestartCancelled();

    absl::StatusOr<RunningService::Owner> service = LaunchOnSameDevice();
    if (service.ok()) {
      episodes_ = 0;
      recycling_asked_ = false;
      const Generation next{*std::move(service), old.number + 1};
      const auto held = HoldOffFork();
      return generation_ = next;
    }
    ServiceError failure = GetServiceError(service.status());
    if (!MayStartLater(failure) || !options().recovery.enabled) return service.status();
    last_failure_ = std::move(failure);
    budget_.Charge(kFailedStart, last_failure_, Now());
  }
}

absl::Status Restarter::GiveUp(const absl::Status& death) const {
  if (last_failure_.cause() != ServiceError::UNREACHABLE || !last_failure_.command().empty())
    return ToStatus(budget_.GiveUp(last_failure_));
  // Nothing was restarted, and nothing is known to have crashed.
  ServiceError error = GetServiceError(death);
  if (error.cause() != ServiceError::UNREACHABLE) return ToStatus(last_failure_);
  *error.add_attempts() = last_failure_;
  return ToStatus(error);
}

// Rewards that are timings would change scale on another kind of device.
absl::StatusOr<RunningService::Owner> Restarter::LaunchOnSameDevice() const {
  if (placed_ != Placement::CPU) return launcher_->Launch(device());
  // The first request is repeated, so that the placement still says why it fell back.
  ASSIGN_OR_RETURN(RunningService::Owner service, launcher_->Launch(asked_));
  if (service->placement().device() == placed_) return service;
  service = nullptr;
  return launcher_->Launch(device());
}

void Restarter::Refund(int64_t generation) {
  const Gate::Pass pass = restarting_.Enter(Gate::kAlone);
  budget_.Refund(generation);
  if (generation <= accounted_) return;
  accounted_ = generation;
  last_failure_.Clear();
}

absl::Status Restarter::CheckCrashLoop(int deaths, const ServiceError& last) {
  const Gate::Pass pass = restarting_.Enter(Gate::kAlone);
  // Two deaths are free, since it takes two to blame a call.
  return deaths - 2 > budget_.LimitFor(last.cause()) ? ToStatus(budget_.GiveUp(last))
                                                     : absl::OkStatus();
}

bool Restarter::IsDueForRecycling() const {
  const Recycling& recycling = options().recovery.recycling;
  if (episodes_ == 0) return false;
  return recycling_asked_ ||
         (recycling.after_episodes > 0 && episodes_ >= recycling.after_episodes) ||
         (recycling.above_memory > 0 &&
          current().service->MeasureMemory() > recycling.above_memory);
}

Device Restarter::device() const {
  if (placed_ == Placement::UNKNOWN) return asked_;
  return placed_ == Placement::CUDA ? Device::kCuda : Device::kCpu;
}

}  // namespace spotter::internal
