// Checks a user's names against what a service offers. Pure; every error is USAGE.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/extras.pb.h"
#include "supervisor/model/spec.h"

namespace spotter::internal {

absl::Status ValidateSpec(const EnvironmentSpec& spec);

// The spaces in use, as indices.
struct Selection {
  int action_space = 0;
  std::optional<int> observation;
  std::optional<int> reward;
  // A reward that the service gives comes before `reward`, which is only a guess.
  bool service_reward = false;
};

// One service's spaces, with the observations and rewards that can be derived from them.
struct SpaceCatalog {
  static absl::StatusOr<SpaceCatalog> Create(const EnvironmentSpec& spec,
                                             compiler_gym::GetSpacesReply spaces);

  absl::StatusOr<int> FindObservation(std::string_view name) const;
  absl::StatusOr<int> FindReward(std::string_view name) const;
  // Unset options default to the first action space, the service's default observation and the
  // first reward.
  absl::StatusOr<Selection> Select(const EpisodeOptions& options) const;

  // Returns the index of the service's own observation that the one at `index` comes from.
  int BaseOf(int index) const;

  compiler_gym::GetSpacesReply spaces;
  extras::Traits traits;
  // The spec names no reward, so `rewards` holds those of CompilerGym's that the service supports.
  bool guessed_rewards = false;
  // The derived observations among `spaces`, by their indices.
  struct Derivation {
    int base;
    decltype(DerivedObservation::derive) derive;
  };
  std::map<int, Derivation> derivations;
  // Why each of these derived observations was left out of `spaces`.
  std::map<std::string, absl::Status, std::less<>> unavailable;
  std::vector<RewardSpace> rewards;
  // The index of each reward's observation.
  std::vector<int> reward_observations;
  // The indices of the observations that scale each reward: none, one or two.
  std::vector<std::vector<int>> reward_scales;
};

}  // namespace spotter::internal
