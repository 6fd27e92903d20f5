#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "supervisor/env/device_turns.h"
#include "supervisor/env/environment.h"
#include "supervisor/env/reward_tracker.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/model/seed_generator.h"

namespace spotter::internal {

// What episodes run on. It changes only between episodes, and forks share its parts.
struct Setup {
  // Null once the environment is closed.
  std::shared_ptr<Restarter> restarter;
  // The identity() of the service that `catalog` describes.
  uint64_t identity = 0;
  std::shared_ptr<const SpaceCatalog> catalog;
  // The benchmark as the user gave it, and as the service gets it.
  std::shared_ptr<const Benchmark> benchmark;
  std::shared_ptr<const Benchmark> prepared_benchmark;
  // The names that `selection` was made from. A new service may give them other indices. Its
  // seed and options are those that Make() was given.
  EpisodeOptions names;
  Selection selection;
  // The episode's seed and options. Null if the service takes none.
  std::shared_ptr<const extras::Start> start;
  // The parameters of ParameterScope::kEveryEpisode, oldest first.
  std::vector<compiler_gym::SessionParameter> parameters;
};

// The blocking calls of an Environment, which environment.h describes. Not thread-safe: Environment
// puts the calls in order.
class EnvironmentImpl {
 public:
  // `turns` may be null.
  static absl::StatusOr<Environment> Start(std::shared_ptr<Launcher> launcher,
                                           const EpisodeOptions& choices,
                                           std::shared_ptr<DeviceTurns> turns = nullptr);
  ~EnvironmentImpl();

  absl::StatusOr<Event> Reset(const EpisodeOptions& changes);
  absl::StatusOr<StepResult> Multistep(const std::vector<Action>& actions,
                                       const StepOptions& options = {});
  absl::Status UndoStep();
  absl::StatusOr<Event> Observe(std::string_view name);
  absl::StatusOr<double> Reward(std::string_view name);
  absl::StatusOr<Environment> Fork(bool own_process);
  absl::StatusOr<std::string> SendParameter(std::string_view key, std::string_view value,
                                            ParameterScope scope);
  EpisodeSnapshot Snapshot(size_t skipped_actions) const;
  absl::StatusOr<StepResult> Restore(const EpisodeSnapshot& snapshot);
  absl::Status Close();

 private:
  friend Environment;
  friend Pool;

  struct BeforeStep {
    Episode::Mark mark;
    std::map<std::string, double> reward_readings;
    double total_reward = 0;
  };

  // A setup, and the episode that runs on it. Reset() and Restore() build a new one on the side, so
  // that a failure leaves the present one as it was.
  struct EpisodeState {
    Setup setup;
    // Null before the first Reset().
    std::unique_ptr<Episode> episode;
    RewardTracker rewards;
    double total_reward = 0;
    bool done = false;
    // See EpisodeSnapshot::parameters_at_reset.
    size_t parameters_at_reset = 0;
    // What UndoStep() returns to, if it can.
    BeforeStep before_step;
    bool can_undo = false;
  };

  EnvironmentImpl(std::shared_ptr<Launcher> launcher, std::shared_ptr<DeviceTurns> turns)
      : launcher_(std::move(launcher)), turns_(std::move(turns)) {}

  const EnvironmentSpec& spec() const { return launcher_->spec(); }
  EventMap reset_info() const {
    return current_.episode ? current_.episode->start_info() : EventMap();
  }
  absl::Status CheckOpen() const;
  absl::Status CheckInEpisode() const;
  // Returns once a blocking call may run. CLOSED in a forked child.
  absl::Status AwaitRequests();

  // Returns the present setup with these changes, on a service that can run it.
  absl::StatusOr<Setup> Reconfigure(const EpisodeOptions& changes);
  absl::StatusOr<std::shared_ptr<const extras::Start>> ChooseStart(const Setup& setup,
                                                                   const EpisodeOptions& changes);
  absl::StatusOr<std::shared_ptr<Restarter>> ChooseService(std::string_view uri);
  // Makes `state` the present one, and counts this environment as a user of its service.
  void Adopt(EpisodeState state);

  absl::StatusOr<std::unique_ptr<Episode>> NewEpisode(const Setup& setup);
  // Takes the actions, and reads the `named` observations and the selected observation and reward.
  absl::StatusOr<StepResult> Advance(EpisodeState& state, const std::vector<Action>& actions,
                                     const std::vector<int>& named = {},
                                     std::optional<absl::Duration> timeout = std::nullopt) const;
  // Returns the observation at `index`, given the value of the service's own that it comes from.
  absl::StatusOr<Event> Derive(const Setup& setup, int index, Event base) const;
  absl::StatusOr<Event> Observe(const EpisodeState& state, std::string_view name) const;
  // Makes the snapshot's calls, starting at index `first`, and checks its fingerprints.
  absl::StatusOr<StepResult> Replay(EpisodeState& state, const EpisodeSnapshot& snapshot,
                                    size_t first) const;

  Placement PlacementOf(const Setup& setup) const;
  // In a pool, waits until the device is free for a call that asks for these observations.
  absl::StatusOr<Gate::Pass> AwaitTurn(const Setup& setup,
                                       const std::vector<int>& observations = {}) const;

  const ForkMark mark_;
  const std::shared_ptr<Launcher> launcher_;
  const std::shared_ptr<DeviceTurns> turns_;
  // The value that placement() returns once the environment is closed.
  Placement last_placement_;
  RecoveryLog recoveries_;
  SeedGenerator seeds_;
  EpisodeState current_;
  Mutex closing_;
  RequestQueue requests_{RequestQueue::kInTurn};
};

}  // namespace spotter::internal
