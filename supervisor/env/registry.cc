#include "supervisor/env/registry.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "supervisor/env/lookup.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/model/space_catalog.h"

namespace spotter {

absl::Status Register(EnvironmentSpec spec) {
  if (spec.id.empty()) return internal::UsageError("an environment needs an id to be registered");
  RETURN_IF_ERROR(internal::ValidateSpec(spec));
  return internal::AddToRegistry(std::move(spec));
}

std::vector<EnvironmentSpec> ListEnvironments() { return internal::ListRegistry().specs; }

absl::StatusOr<EnvironmentSpec> FindEnvironment(std::string_view id) {
  return internal::LookUpEnvironment(id);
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
  ASSIGN_OR_RETURN(const EnvironmentSpec spec,
                   internal::LookUpEnvironment(id, {.variables = options.variables}));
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
