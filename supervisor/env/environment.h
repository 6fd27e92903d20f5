#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/spaces.h"
#include "supervisor/env/service.h"
#include "supervisor/env/spec.h"

namespace spotter {

// What episodes run on and report. A choice that is left unset stays as it was.
struct EpisodeOptions {
  // See benchmark.h.
  std::optional<Benchmark> benchmark;
  std::optional<std::string> action_space;
  // For these two, "" means none, and so nothing is computed.
  std::optional<std::string> observation_space;
  std::optional<std::string> reward_space;
};

// An index, a name, or for a space that is not discrete, a whole event.
struct Action {
  // NOLINTBEGIN(google-explicit-constructor): so that Step(3) and Step("up") read plainly.
  Action(std::integral auto index) : value(Int64Event(static_cast<int64_t>(index))) {}
  Action(const char* name) : value(std::string(name)) {}
  Action(std::string name) : value(std::move(name)) {}
  Action(Event event) : value(std::move(event)) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<std::string, Event> value;
};

struct StepResult {
  // Holds no value if no observation space is selected.
  Event observation;
  double reward = 0;
  // The service ended the episode. A failure is always an error, and never sets this.
  bool done = false;
  bool action_had_no_effect = false;
  bool action_space_changed = false;
};

enum class ParameterScope { kThisEpisode, kEveryEpisode };

// Episodes on a service. Shares that service with its forks, and stops it with the last of them.
//
// Every error carries a ServiceError. After USAGE or REJECTED the episode stands as it did before
// the call. If the service dies, calls give its error until Reset() starts another.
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
  // One round trip and one reward for all the actions. Each must be in the action space as it now
  // stands. If one ends the episode, those after it are not taken, though actions() lists them:
  // the protocol does not say which it was.
  absl::StatusOr<StepResult> Multistep(const std::vector<Action>& actions);

  // Any of the service's observations, computed now.
  absl::StatusOr<Event> Observe(std::string_view name);

  // What any of reward_spaces() has gained since it was last read, by this call or by a step.
  absl::StatusOr<double> Reward(std::string_view name);

  // A copy, in the same episode. If the service cannot copy sessions, the episode is replayed.
  absl::StatusOr<Environment> Fork();

  // Returns the service's reply. With kEveryEpisode it may come before the first Reset().
  absl::StatusOr<std::string> SendParameter(std::string_view key, std::string_view value,
                                            ParameterScope scope = ParameterScope::kThisEpisode);

  // Does what destruction does, and returns Service::Stop()'s error. Later calls fail with CLOSED.
  absl::Status Close();

  // References last until the next call that is not const.
  const Benchmark& benchmark() const;
  const ActionSpace& action_space() const;
  const compiler_gym::GetSpacesReply& spaces() const;
  const std::vector<RewardSpace>& reward_spaces() const;
  // Null if none is selected.
  const ObservationSpace* observation_space() const;
  const RewardSpace* reward_space() const;
  // This episode's actions by name, and the sum of its steps' rewards.
  std::vector<std::string> actions() const;
  double episode_reward() const;
  // Where the benchmark runs.
  Placement placement() const;
  // 0 if the service is attached or closed.
  pid_t pid() const;

 private:
  friend absl::StatusOr<Environment> Make(const EnvironmentSpec&, const ServiceOptions&,
                                          const EpisodeOptions&);
  struct State;
  explicit Environment(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Starts or reaches the service, and checks the choices against it. Call Reset() next. Thread-safe.
absl::StatusOr<Environment> Make(const EnvironmentSpec& spec, const ServiceOptions& options = {},
                                 const EpisodeOptions& episodes = {});

}  // namespace spotter
