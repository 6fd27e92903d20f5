#include "supervisor/env/registry.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/status_macros.h"
#include "supervisor/env/built_ins.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/fork.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/model/action_table.h"
#include "supervisor/model/space_catalog.h"

namespace spotter {
namespace {

// Guarded by HoldOffFork().
std::vector<EnvironmentSpec>& Registered() {
  static auto* const specs = new std::vector<EnvironmentSpec>;
  return *specs;
}

}  // namespace

absl::Status Register(EnvironmentSpec spec) {
  if (spec.id.empty()) return internal::UsageError("an environment needs an id to be registered");
  RETURN_IF_ERROR(internal::ValidateSpec(spec));
  const auto same_id = [&](const EnvironmentSpec& other) { return other.id == spec.id; };
  const bool built_in = std::ranges::any_of(internal::BuiltIns(), same_id);
  const auto held = internal::HoldOffFork();
  if (built_in || std::ranges::any_of(Registered(), same_id)) {
    return internal::UsageError("there is already an environment named \"" + spec.id + "\"");
  }
  Registered().push_back(std::move(spec));
  return absl::OkStatus();
}

std::vector<EnvironmentSpec> ListEnvironments() {
  std::vector<EnvironmentSpec> specs = internal::BuiltIns();
  const auto held = internal::HoldOffFork();
  std::ranges::copy(Registered(), std::back_inserter(specs));
  return specs;
}

absl::StatusOr<EnvironmentSpec> FindEnvironment(std::string_view id) {
  std::vector<EnvironmentSpec> specs = ListEnvironments();
  ASSIGN_OR_RETURN(const int index,
                   internal::IndexOf("environment", id, specs, &EnvironmentSpec::id));
  return std::move(specs[index]);
}

absl::StatusOr<EnvironmentSpec> OptimizeForSpeed(EnvironmentSpec spec) {
  if (!spec.speed) {
    return internal::UsageError(internal::OptionName("optimize-for", "speed") +
                                " is for gcc-v0 and llvm-v0, given by their ids");
  }
  spec.parameters.insert(spec.speed->parameters.begin(), spec.speed->parameters.end());
  spec.recipe = spec.speed->recipe;
  std::ranges::stable_partition(
      spec.rewards, [&](const RewardSpace& reward) { return reward.name == spec.speed->reward; });
  return spec;
}

absl::StatusOr<Environment> Make(std::string_view id, const ServiceOptions& options,
                                 const EpisodeOptions& episodes) {
  ASSIGN_OR_RETURN(const EnvironmentSpec spec, FindEnvironment(id));
  return Make(spec, options, episodes);
}

Request<Environment> MakeAsync(std::string id, ServiceOptions options, EpisodeOptions episodes,
                               Callback<Environment> callback) {
  return internal::RequestQueue::SubmitAlone<Environment>(
      [id = std::move(id), options = std::move(options), episodes = std::move(episodes)] {
        return Make(id, options, episodes);
      },
      std::move(callback));
}

}  // namespace spotter
