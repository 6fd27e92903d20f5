#include "supervisor/env/reward_tracker.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace spotter::internal {

absl::Status RewardTracker::FindScale(const SpaceCatalog& catalog, int reward, Episode& episode) {
  const std::vector<int>& observations = catalog.reward_scales[reward];
  const std::string& name = catalog.rewards[reward].name;
  if (observations.empty() || scales.contains(name)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const compiler_gym::StepReply reply, episode.Step({}, observations));
  const auto value = [&](int i) {
    return i < reply.observation_size() ? AsNumber(reply.observation(i)).value_or(0) : 0;
  };
  scales[name] = std::max(value(0) - value(1), 1.0);
  return absl::OkStatus();
}

double RewardTracker::Read(const RewardSpace& space, const compiler_gym::StepReply& reply) {
  const double value = AsNumber(*reply.observation().rbegin()).value_or(0);
  const double before = std::exchange(readings.try_emplace(space.name, value).first->second, value);
  const auto scale = scales.find(space.name);
  return (space.goal == RewardSpace::Goal::kMaximize ? value - before : before - value) /
         (scale == scales.end() ? 1 : scale->second);
}

}  // namespace spotter::internal
