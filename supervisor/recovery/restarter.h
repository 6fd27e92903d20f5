#pragma once

#include <atomic>
#include <memory>
#include <random>

#include "supervisor/launch/launcher.h"
#include "supervisor/recovery/restart_budget.h"

namespace spotter::internal {

// Keeps a service running for an environment and the forks that share it, always on the kind of
// device that the first one had. It restarts only when it is asked for a service. Thread-safe.
class Restarter {
 public:
  // One of its services, and how many came before.
  struct Generation {
    std::shared_ptr<RunningService> service;
    int64_t number = 0;
  };

  static absl::StatusOr<std::shared_ptr<Restarter>> Start(std::shared_ptr<Launcher> launcher,
                                                          Device device);

  // The latest, alive or not.
  Generation current() const;

  // The latest if it is not known to be dead, and otherwise a new one, as the restart policy
  // allows.
  absl::StatusOr<Generation> EnsureRunning();
  // The same for a new episode, which a spent budget does not hold back.
  absl::StatusOr<Generation> EnsureRunningForReset();

  // The death of that generation was a call's fault, and so costs none of the budget.
  void Refund(int64_t generation);
  // CRASH_LOOP if one call has met more deaths than a window may hold, as slow ones can.
  absl::Status CheckCrashLoop(int deaths, const ServiceError& last);

  void CountEpisode() { ++episodes_; }
  bool IsDueForRecycling() const;
  // Stops the service, to free its place. EnsureRunning() starts another.
  absl::Status Stop() const { return current().service->Stop(); }

  // Every call passes this, so that one which is under suspicion can run alone.
  Gate& gate() { return gate_; }
  const ServiceOptions& options() const { return launcher_->options(); }
  // What Start() needs for another service on the same kind of device.
  Device device() const;

 private:
  Restarter(std::shared_ptr<Launcher> launcher, Device asked, RunningService::Owner first);

  absl::StatusOr<Generation> Restart(bool for_reset);
  absl::Status GiveUp(const absl::Status& death) const;
  absl::StatusOr<RunningService::Owner> LaunchOnSameDevice() const;
  absl::Duration Now() const { return birth_.elapsed(); }

  const std::shared_ptr<Launcher> launcher_;
  const Device asked_;
  const Placement::Device placed_;
  const Deadline birth_{absl::InfiniteDuration()};
  Gate gate_;
  // That the current service has started.
  std::atomic<int> episodes_ = 0;

  // Whoever is inside is restarting, and owns these.
  Gate restarting_;
  RestartBudget budget_;
  // The last generation whose death the budget has heard of, and what has failed since.
  int64_t accounted_ = -1;
  ServiceError last_failure_;
  std::minstd_rand random_;

  // Guarded by HoldOffFork(), so that a forked child can still ask where the service ran.
  Generation generation_;
};

}  // namespace spotter::internal
