#include "supervisor/model/space_catalog.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/extras.h"
#include "supervisor/error/errors.h"
#include "supervisor/model/action_table.h"

namespace spotter::internal {
namespace {

std::vector<RewardSpace> CompilerGymRewards() {
  return {{"flops", "flops", RewardSpace::Goal::kMaximize},
          {"IrInstructionCount", "IrInstructionCount"},
          {"ObjectTextSizeBytes", "ObjectTextSizeBytes"},
          {"TextSizeBytes", "TextSizeBytes"},
          {"obj_size", "obj_size"},
          {"asm_size", "asm_size"}};
}

bool IsNumeric(const compiler_gym::Space& space) {
  return space.has_boolean_value() || space.has_int64_value() || space.has_float_value() ||
         space.has_double_value() || space.has_discrete();
}

void AddDerivedObservations(const EnvironmentSpec& spec, SpaceCatalog& catalog) {
  auto& list = *catalog.spaces.mutable_observation_space_list();
  const int own = list.size();
  const auto index_among_own = [&](const std::string& name) {
    return static_cast<int>(
        std::ranges::find(list.begin(), list.begin() + own, name, &ObservationSpace::name) -
        list.begin());
  };
  for (const DerivedObservation& derived : spec.derived_observations) {
    const int base = index_among_own(derived.base);
    if (base == own) continue;
    if (absl::Status status =
            derived.check_available ? derived.check_available() : absl::OkStatus();
        !status.ok()) {
      catalog.unavailable[derived.space.name()] = std::move(status);
      continue;
    }
    int index = index_among_own(derived.space.name());
    if (index == own) {
      index = list.size();
      list.Add();
    }
    list[index] = derived.space;
    catalog.derivations[index] = {base, derived.derive};
  }
}

}  // namespace

absl::Status ValidateSpec(const EnvironmentSpec& spec) {
  if (spec.program.command.empty() == spec.address.empty()) {
    return UsageError("an environment needs either a command or an address, and not both");
  }
  if (spec.cpu_dataset.empty() != spec.cuda_dataset.empty()) {
    return UsageError("an environment needs both cpu_dataset and cuda_dataset, or neither");
  }
  return absl::OkStatus();
}

absl::StatusOr<SpaceCatalog> SpaceCatalog::Create(const EnvironmentSpec& spec,
                                                  compiler_gym::GetSpacesReply spaces) {
  SpaceCatalog catalog{std::move(spaces)};
  AddDerivedObservations(spec, catalog);
  catalog.traits = TraitsOf(catalog.spaces);
  const bool guessing = catalog.guessed_rewards = spec.rewards.empty();
  for (const RewardSpace& reward : guessing ? CompilerGymRewards() : spec.rewards) {
    const absl::StatusOr<int> index = catalog.FindObservation(reward.observation);
    if (index.ok() && !catalog.derivations.contains(*index) &&
        IsNumeric(catalog.spaces.observation_space_list(*index).space())) {
      std::vector<int>& scales = catalog.reward_scales.emplace_back();
      for (const std::string& name : {reward.scale_from, reward.scale_to}) {
        if (name.empty()) break;
        ASSIGN_OR_RETURN(scales.emplace_back(), catalog.FindObservation(name));
      }
      catalog.rewards.push_back(reward);
      catalog.reward_observations.push_back(*index);
    } else if (!guessing) {
      RETURN_IF_ERROR(index.status());
      std::string numeric;
      for (const ObservationSpace& space : catalog.spaces.observation_space_list()) {
        if (IsNumeric(space.space()))
          absl::StrAppend(&numeric, numeric.empty() ? "Choose from: " : ", ", space.name());
      }
      return UsageError(absl::StrCat("the observation \"", reward.observation,
                                     "\" is not a number, so it cannot give a reward"),
                        numeric);
    }
  }
  return catalog;
}

absl::StatusOr<int> SpaceCatalog::FindObservation(std::string_view name) const {
  if (const auto found = unavailable.find(name); found != unavailable.end()) return found->second;
  return IndexOf("observation", name, spaces.observation_space_list(), &ObservationSpace::name);
}

int SpaceCatalog::BaseOf(int index) const {
  const auto found = derivations.find(index);
  return found == derivations.end() ? index : found->second.base;
}

absl::StatusOr<int> SpaceCatalog::FindReward(std::string_view name) const {
  return IndexOf("reward", name, rewards, &RewardSpace::name);
}

absl::StatusOr<Selection> SpaceCatalog::Select(const EpisodeOptions& options) const {
  Selection selection;
  if (options.action_space) {
    ASSIGN_OR_RETURN(selection.action_space,
                     IndexOf("action space", *options.action_space, spaces.action_space_list(),
                             &ActionSpace::name));
  }
  if (const std::string name = options.observation_space.value_or(traits.default_observation());
      !name.empty()) {
    ASSIGN_OR_RETURN(selection.observation, FindObservation(name));
  }
  if (!options.reward_space) {
    if (!rewards.empty()) selection.reward = 0;
    selection.service_reward = guessed_rewards;
  } else if (!options.reward_space->empty()) {
    ASSIGN_OR_RETURN(selection.reward, FindReward(*options.reward_space));
  }
  return selection;
}

}  // namespace spotter::internal
