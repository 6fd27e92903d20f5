#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "supervisor/env/device_turns.h"
#include "supervisor/env/environment.h"
#include "supervisor/launch/launcher.h"
#include "supervisor/model/space_catalog.h"
#include "supervisor/recovery/episode.h"

namespace spotter::internal {

// What episodes run on. It changes only between them, and forks share its parts.
struct Setup {
  // Null once it is closed.
  std::shared_ptr<Restarter> restarter;
  // That of the service which `catalog` describes.
  uint64_t identity = 0;
  std::shared_ptr<const SpaceCatalog> catalog;
  std::shared_ptr<const Benchmark> benchmark;
  // The names behind `selection`, kept for when a new service has other indices.
  EpisodeOptions names;
  Selection selection;
  // Those of ParameterScope::kEveryEpisode, oldest first.
  std::vector<compiler_gym::SessionParameter> parameters;
};

// An Environment's blocking calls, which environment.h describes: its choices, its episode and its
// rewards. Not thread-safe.
class EnvironmentImpl {
 public:
  // `turns` may be null.
  static absl::StatusOr<std::unique_ptr<EnvironmentImpl>> Start(
      std::shared_ptr<Launcher> launcher, const EpisodeOptions& choices,
      std::shared_ptr<DeviceTurns> turns = nullptr);
  ~EnvironmentImpl() { DropEpisode(); }

  absl::StatusOr<Event> Reset(const EpisodeOptions& changes);
  absl::StatusOr<StepResult> Multistep(const std::vector<Action>& given);
  absl::StatusOr<Event> Observe(std::string_view name);
  absl::StatusOr<double> Reward(std::string_view name);
  absl::StatusOr<std::unique_ptr<EnvironmentImpl>> Fork(bool own_process);
  absl::StatusOr<std::string> SendParameter(std::string_view key, std::string_view value,
                                            ParameterScope scope);
  absl::Status Close();

  const EnvironmentSpec& spec() const { return launcher_->spec(); }
  const Setup& setup() const { return setup_; }
  // Both are null before the first episode.
  const Episode* episode() const { return episode_.get(); }
  const Journal* journal() const { return episode_ ? &episode_->journal() : nullptr; }
  double total_reward() const { return progress_.total_reward; }
  int recoveries() const { return recoveries_.count; }
  Placement placement() const;
  pid_t pid() const;

  // What the rest of the library needs of an Environment's inside.
  static Environment Wrap(std::unique_ptr<EnvironmentImpl> impl);
  // These two wait for its requests, so they are for the caller's thread: a callback that calls
  // them can run the callbacks that it waits for, and a task cannot.
  static EnvironmentImpl& AfterRequests(Environment& environment);
  static EnvironmentImpl& AfterShutdown(Environment& environment);

 private:
  // How far an episode has got.
  struct Progress {
    // By reward: its observation's value when it was last read.
    std::map<int, double> last_read;
    // By reward: what its gains are divided by, once that is known.
    std::map<int, double> scales;
    double total_reward = 0;
    bool done = false;
  };

  EnvironmentImpl(std::shared_ptr<Launcher> launcher, std::shared_ptr<DeviceTurns> turns)
      : launcher_(std::move(launcher)), turns_(std::move(turns)) {}

  absl::Status CheckOpen() const;
  absl::Status CheckInEpisode() const;
  // No fork shares the service.
  bool IsSoleOwner() const;
  void DropEpisode();

  absl::StatusOr<Setup> Reconfigure(const EpisodeOptions& changes);
  absl::StatusOr<std::shared_ptr<Restarter>> Provision(std::string_view uri);
  absl::StatusOr<std::unique_ptr<Episode>> NewEpisode(const Setup& setup);
  Placement PlacementOf(const Setup& setup) const;
  // In a pool, waits until the device is free for a call that asks for these observations.
  absl::StatusOr<Gate::Pass> AwaitTurn(const Setup& setup,
                                       const std::vector<int>& observations = {}) const;

  static absl::StatusOr<StepResult> TakeStep(const Setup& setup, Episode& episode,
                                             const std::vector<Action>& actions,
                                             const std::vector<int>& observations,
                                             Progress& progress);
  // Comes before a gain is read, so that its failure costs no step.
  static absl::Status FindScale(const Setup& setup, int reward, Episode& episode,
                                Progress& progress);
  // Notes the reward's observation, the last in `reply`, and returns what has been gained.
  static absl::StatusOr<double> ReadReward(const Setup& setup, int reward,
                                           const compiler_gym::StepReply& reply,
                                           Progress& progress);

  const std::shared_ptr<Launcher> launcher_;
  const std::shared_ptr<DeviceTurns> turns_;
  Setup setup_;
  // What placement() gives once it is closed.
  Placement last_placement_;
  RecoveryLog recoveries_;
  std::unique_ptr<Episode> episode_;
  Progress progress_;
};

}  // namespace spotter::internal
