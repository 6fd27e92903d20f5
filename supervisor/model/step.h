// What a step takes and gives. Plain data.

#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "proto/spaces.h"
#include "supervisor/model/recovery.h"

namespace spotter {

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

struct StepOptions {
  // Replaces ServiceOptions::call_timeout for this step. A restart or replay that the step needs
  // first does not count against it.
  std::optional<absl::Duration> timeout;
  // Observations to compute in the same round trip, for StepResult::named_observations.
  std::vector<std::string> observations;
};

struct StepResult {
  // Holds no value if no observation space is selected.
  Event observation;
  double reward = 0;
  // The service ended the episode. A failure is always an error, and never sets this.
  bool done = false;
  bool action_had_no_effect = false;
  bool action_space_changed = false;
  // Whether the episode was recovered, during this step or since the one before.
  Recovery recovery = Recovery::kNone;
  // The value of each observation that was named in the call of Multistep().
  std::vector<Event> named_observations;
  // Why the episode is `done`, as Gymnasium means these words. Both may be true.
  bool terminated = false;
  bool truncated = false;
  // What the service said of the step.
  EventMap info;
  // The reward that the service gave. `reward` has the same value, unless the spec or the
  // EpisodeOptions name a reward space.
  std::optional<double> service_reward;
};

enum class ParameterScope { kThisEpisode, kEveryEpisode };

}  // namespace spotter
