#include "supervisor/env/reward_tracker.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {

absl::Status BlameBaseline(const absl::Status& status, std::string_view reward) {
  ServiceError error = GetServiceError(status);
  const bool from_outside = error.cause() == ServiceError::CANCELLED ||
                            error.cause() == ServiceError::KILLED ||
                            error.cause() == ServiceError::SYSTEM;
  if (error.method() != "Step" || from_outside) return status;
  absl::StrAppend(error.mutable_summary(), ", for the baseline of the reward ", reward);
  error.set_hint(absl::StrCat("No action is to blame. A reward with no baseline avoids this work.",
                              error.hint().empty() ? "" : "\n", error.hint()));
  return ToStatus(error);
}

absl::Status RewardTracker::FindScale(const SpaceCatalog& catalog, int reward, Episode& episode) {
  const std::vector<int>& observations = catalog.reward_scales[reward];
  const std::string& name = catalog.rewards[reward].name;
  if (observations.empty() || scales.contains(name)) return absl::OkStatus();
  const absl::StatusOr<Episode::Stepped> measured = episode.Step({}, observations);
  if (!measured.ok()) return BlameBaseline(measured.status(), name);
  const compiler_gym::StepReply& reply = measured->reply;
  const auto value = [&](int i) {
    return i < reply.observation_size() ? AsNumber(reply.observation(i)).value_or(0) : 0;
  };
  scales[name] = std::max(value(0) - value(1), 1.0);
  return absl::OkStatus();
}

double RewardTracker::Read(const RewardSpace& space, double value, const Episode& episode) {
  const double before = std::exchange(readings.try_emplace(space.name, value).first->second, value);
  if (space.per_session &&
      std::exchange(sessions[space.name], episode.sessions()) != episode.sessions())
    return 0;
  const auto scale = scales.find(space.name);
  return (space.goal == RewardSpace::Goal::kMaximize ? value - before : before - value) /
         (scale == scales.end() ? 1 : scale->second);
}

}  // namespace spotter::internal
