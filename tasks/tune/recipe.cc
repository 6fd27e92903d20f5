#include "tasks/tune/recipe.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>

#include <re2/re2.h>

#include "absl/strings/str_split.h"
#include "supervisor/env/registry.h"
#include "tasks/tune/pass_ordering.h"

namespace spotter::tasks {
namespace {

std::vector<Plan> ParseOpenings(const TuningRecipe& recipe,
                                const std::vector<std::string>& actions) {
  std::vector<Plan> openings;
  for (const std::string& names : recipe.openings) {
    Plan plan;
    for (const std::string_view name : absl::StrSplit(names, ',')) {
      if (const auto found = std::ranges::find(actions, name); found != actions.end())
        plan.push_back({found - actions.begin()});
    }
    if (!plan.empty()) openings.push_back(std::move(plan));
  }
  return openings;
}

}  // namespace

bool Offers(const Environment& environment, std::string_view observation) {
  return std::ranges::count(environment.spaces().observation_space_list(), observation,
                            &ObservationSpace::name) > 0;
}

std::optional<TuningRecipe> FindRecipe(const Environment& environment) {
  if (environment.spec().recipe) return environment.spec().recipe;
  const auto offers = std::bind_front(Offers, std::cref(environment));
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
  if (!recipe.settings)
    return NewPassOrdering(std::move(weights), seed, ParseOpenings(recipe, actions));
  std::vector<Plan> families;
  for (auto& [weight, family] : by_weight) {
    if (weight > 0) families.push_back(std::move(family));
  }
  return NewGroupTesting(std::move(families), seed);
}

}  // namespace spotter::tasks
