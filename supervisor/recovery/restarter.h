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
  // A service that the Restarter has started. `number` counts the services before it.
  struct Generation {
    std::shared_ptr<RunningService> service;
    int64_t number = 0;
  };

  static absl::StatusOr<std::shared_ptr<Restarter>> Start(std::shared_ptr<Launcher> launcher,
                                                          Device device);

  // The latest service, alive or not.
  Generation current() const;

  // Returns the latest service, or if that is known to be dead, a new one, as the policy allows.
  absl::StatusOr<Generation> EnsureRunning();
  // Like EnsureRunning(), for a new episode, which a spent budget does not hold back.
  absl::StatusOr<Generation> EnsureRunningForReset();

  // Takes a generation's death off the restart budget, because a call was to blame for it.
  void Refund(int64_t generation);
  // Fails with CRASH_LOOP if one call has met too many deaths. The budget alone would miss deaths
  // that come too slowly to fill its window.
  absl::Status CheckCrashLoop(int deaths, const ServiceError& last);

  // Each environment that shares the service counts as one user. RemoveUser() is true for the last.
  void AddUser() { ++users_; }
  bool RemoveUser() { return --users_ == 0; }
  bool has_one_user() const { return users_ == 1; }

  void CountEpisode() { ++episodes_; }
  bool IsDueForRecycling() const;
  void RecycleAtNextReset() { recycling_asked_ = true; }
  // Stops the service, to free its place. EnsureRunning() starts another.
  absl::Status Stop() const { return current().service->Stop(); }

  // Every call enters this gate, so that a call which is suspected of a crash can run alone.
  Gate& gate() { return gate_; }
  const ServiceOptions& options() const { return launcher_->options(); }
  // Returns the device to give to Start() for another service on the same kind of device.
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
  std::atomic<int> users_ = 0;
  // Episodes begun on the current service. Recycling compares this with its limit.
  std::atomic<int> episodes_ = 0;
  std::atomic<bool> recycling_asked_ = false;

  // The call that restarts the service holds this, which guards the four members after it.
  Gate restarting_;
  RestartBudget budget_;
  // The last generation whose death has been charged, and the latest death or failed start.
  int64_t accounted_ = -1;
  ServiceError last_failure_;
  std::minstd_rand random_;

  // Guarded by HoldOffFork(), so that a forked child can still ask where the service ran.
  Generation generation_;
};

}  // namespace spotter::internal
