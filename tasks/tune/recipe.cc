#include "tasks/tune/recipe.h"

#include <algorithm>
#include <deque>
#include <map>

#include <re2/re2.h>

#include "supervisor/env/registry.h"

namespace spotter::tasks {

std::optional<TuningRecipe> FindRecipe(const Environment& environment) {
  if (environment.spec().recipe) return environment.spec().recipe;
  const auto offers = [&](std::string_view name) {
    return std::ranges::count(environment.spaces().observation_space_list(), name,
                              &ObservationSpace::name) > 0;
  };
  if (!offers(kCommandLine) || !offers(kCodeSize) || !offers(kValidation)) return std::nullopt;
  for (const EnvironmentSpec& spec : ListEnvironments()) {
    if (spec.recipe && offers(spec.recipe->product)) return spec.recipe;
  }
  return std::nullopt;
}

std::unique_ptr<Strategy> NewStrategyFor(const TuningRecipe& recipe,
                                         const std::vector<std::string>& actions, uint64_t seed) {
  std::deque<RE2> patterns;
  std::map<double, Plan, std::greater<>> by_weight = {{1, {}}};
  for (const TuningRecipe::Prior& prior : recipe.priors) {
    patterns.emplace_back(prior.pattern);
    by_weight.try_emplace(prior.weight);
  }
  std::vector<double> weights;
  for (int64_t action = 0; action < std::ssize(actions); ++action) {
    const auto match = std::ranges::find_if(
        patterns, [&](const RE2& pattern) { return RE2::FullMatch(actions[action], pattern); });
    const TuningRecipe::Prior prior =
        match == patterns.end() ? TuningRecipe::Prior() : recipe.priors[match - patterns.begin()];
    weights.push_back(prior.weight);
    for (const int count : prior.counts) by_weight[prior.weight].push_back({action, count});
  }
  if (!recipe.settings) return NewPassOrdering(std::move(weights), seed);
  std::vector<Plan> families;
  for (auto& [weight, family] : by_weight) {
    if (weight > 0) families.push_back(std::move(family));
  }
  return NewGroupTesting(std::move(families), seed);
}

}  // namespace spotter::tasks
