#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/env/service.h"
#include "supervisor/model/snapshot.h"
#include "supervisor/model/spec.h"
#include "supervisor/model/step.h"

namespace spotter {
namespace internal {
class EnvironmentImpl;
}  // namespace internal
class Pool;

// Episodes on a service. Shares that service with its forks, and stops it with the last of them.
//
// Every error carries a ServiceError, and the episode then stands as it did before the call,
// unless it cannot be replayed. If the service dies, another is started and the episode is
// replayed. A call that was in flight is made again, and fails only if it kills that one too. See
// recovery.h.
//
// One thread at a time may use an Environment; its forks are independent and run in parallel. In a
// forked child of the host, calls fail with CLOSED and destruction leaves the service alone.
class Environment {
 public:
  // A moved-from Environment may only be assigned to or destroyed.
  Environment(Environment&&) noexcept;
  Environment& operator=(Environment&&) noexcept;
  ~Environment();

  // Starts an episode and returns its first observation.
  absl::StatusOr<Event> Reset(const EpisodeOptions& changes = {});

  absl::StatusOr<StepResult> Step(const Action& action);
  absl::StatusOr<StepResult> Step(const Action& action, const StepOptions& options);
  // One round trip and one reward for all the actions. Each must be in the action space as it now
  // stands. If one ends the episode, those after it are not taken, though actions() lists them:
  // the protocol does not say which it was.
  absl::StatusOr<StepResult> Multistep(const std::vector<Action>& actions);
  // Also computes these observations in the same round trip, for StepResult::named_observations.
  absl::StatusOr<StepResult> Multistep(const std::vector<Action>& actions,
                                       const std::vector<std::string>& observations);
  absl::StatusOr<StepResult> MultistepWith(const std::vector<Action>& actions,
                                           const StepOptions& options);

  // Takes back the latest step, and any parameters that were sent after it, for a caller whose own
  // reward has failed. The next call replays the episode. USAGE if the episode has no step, or its
  // latest step failed or has been taken back already.
  absl::Status UndoStep();

  // Any of the service's observations, computed now.
  absl::StatusOr<Event> Observe(std::string_view name);

  // What any of reward_spaces() has gained since it was last read, by this call or by a step.
  absl::StatusOr<double> Reward(std::string_view name);

  // A copy, in the same episode. If the service cannot copy sessions, the episode is replayed.
  absl::StatusOr<Environment> Fork();

  // Forks onto a new service, so that neither's crash disturbs the other. It costs a replay.
  absl::StatusOr<Environment> ForkIntoOwnProcess();

  // Returns the service's reply. With kEveryEpisode it may come before the first Reset().
  absl::StatusOr<std::string> SendParameter(std::string_view key, std::string_view value,
                                            ParameterScope scope = ParameterScope::kThisEpisode);

  // The episode so far, and the choices behind it. It does not call the service. If
  // `skipped_actions` is not 0, the snapshot lists only the calls after that many actions and has
  // no benchmark, so Restore() uses it to extend an episode that has taken those actions.
  absl::StatusOr<EpisodeSnapshot> Snapshot(size_t skipped_actions = 0);

  // Starts an episode, and replays `snapshot` in it. The result has the last observation, and the
  // sum of the rewards. USAGE if the episode ends before the last batch of actions, and
  // REPLAY_DIVERGED if a fingerprint differs. A snapshot with no benchmark extends the present
  // episode instead, and after an error that episode stands after the last call that succeeded.
  absl::StatusOr<StepResult> Restore(const EpisodeSnapshot& snapshot);

  // Does what destruction does, and returns Service::Stop()'s error. Later calls fail with CLOSED.
  absl::Status Close();

  // These forms of the calls above run in the background. See request.h.
  //
  // Requests run and complete in the order in which they were made. Each starts after the previous
  // one's callback, unless that callback waits for it. A blocking call waits for earlier requests.
  // Close() and destruction cancel the requests, and wait for their callbacks. The Async methods
  // and Close() may be called from several threads at once. The const methods may be used only in
  // a callback, or while no request is pending.
  Request<Event> ResetAsync(EpisodeOptions changes = {}, Callback<Event> callback = nullptr);
  Request<StepResult> StepAsync(Action action, Callback<StepResult> callback = nullptr);
  Request<StepResult> MultistepAsync(std::vector<Action> actions,
                                     Callback<StepResult> callback = nullptr);
  Request<StepResult> MultistepWithAsync(std::vector<Action> actions, StepOptions options,
                                         Callback<StepResult> callback = nullptr);
  Request<Event> ObserveAsync(std::string name, Callback<Event> callback = nullptr);
  Request<double> RewardAsync(std::string name, Callback<double> callback = nullptr);
  Request<Environment> ForkAsync(Callback<Environment> callback = nullptr);
  Request<Environment> ForkIntoOwnProcessAsync(Callback<Environment> callback = nullptr);
  Request<std::string> SendParameterAsync(std::string key, std::string value,
                                          ParameterScope scope = ParameterScope::kThisEpisode,
                                          Callback<std::string> callback = nullptr);
  // Unlike Close(), it lets the requests before it finish. After Close() it gives CLOSED.
  Request<void> CloseAsync(Callback<void> callback = nullptr);

  // References last until the next call that is not const.
  const EnvironmentSpec& spec() const;
  const Benchmark& benchmark() const;
  const ActionSpace& action_space() const;
  const compiler_gym::GetSpacesReply& spaces() const;
  // A number that changes whenever spaces() does, as it can when Reset() replaces the service.
  uint64_t spaces_id() const;
  const std::vector<RewardSpace>& reward_spaces() const;
  // Null if none is selected.
  const ObservationSpace* observation_space() const;
  const RewardSpace* reward_space() const;
  // This episode's actions by name, and the sum of its steps' rewards.
  std::vector<std::string> actions() const;
  double episode_reward() const;
  // The seed that this episode was started with, whether given or drawn, and the info that the
  // service gave then. There is no seed if the service takes none.
  std::optional<uint64_t> seed() const;
  EventMap reset_info() const;
  // How often its episodes have been recovered. A fork starts from 0.
  int recoveries() const;
  // What the latest service says of its compiler. Empty if it says nothing, or is closed.
  std::string compiler_version() const;
  // Where the benchmark runs.
  Placement placement() const;
  // The process id of the latest service. 0 if it is attached or closed.
  pid_t pid() const;

 private:
  friend internal::EnvironmentImpl;
  friend Pool;
  explicit Environment(internal::EnvironmentImpl* impl);

  internal::ForkSafePtr<internal::EnvironmentImpl> impl_;
};

// Starts or reaches the service, and checks the choices against it. Call Reset() next. Thread-safe.
absl::StatusOr<Environment> Make(const EnvironmentSpec& spec, const ServiceOptions& options = {},
                                 const EpisodeOptions& episodes = {});
Request<Environment> MakeAsync(EnvironmentSpec spec, ServiceOptions options = {},
                               EpisodeOptions episodes = {},
                               Callback<Environment> callback = nullptr);

}  // namespace spotter
