#include "tasks/tune/recipe.h"

#include <algorithm>

#include <re2/re2.h>

namespace spotter::cli {
namespace {

// In the order of their promise for size. An optimisation that is turned off often saves bytes, and
// one that is turned on seldom does.
std::vector<Plan> SortIntoFamilies(const std::vector<std::string>& actions) {
  std::vector<Plan> families(4);
  for (int64_t action = 0; action < std::ssize(actions); ++action) {
    const std::string& name = actions[action];
    if (name.starts_with("-O")) {
      if (name == "-Oz") families[0].push_back({action});
    } else if (name.starts_with("-f")) {
      families[name.starts_with("-fno-") ? 1 : 2].push_back({action});
    } else if (name.find("[-") == std::string::npos) {
      families[3].push_back({action});
      // A parameter starts from -1, and small values differ the most.
      if (name.ends_with("[+1]")) families[3].insert(families[3].end(), {{action, 2}, {action, 4}});
    }
  }
  return families;
}

std::vector<double> WeighPasses(const std::vector<std::string>& actions) {
  // Each of these takes as long as fifty others.
  const RE2 slow("default<.*|attributor");
  // These remove or merge code, or reshape it so that the others can.
  const RE2 shrinking(
      "instcombine|instsimplify|aggressive-instcombine|simplifycfg.*|(?:new)?gvn.*|early-cse.*|"
      "sroa|"
      "mem2reg|reg2mem|jump-threading|correlated-propagation|dse|[ab]dce|(?:ip)?sccp|global(?:opt|"
      "dce)|"
      "inline|mergefunc|iroutliner|(?:nary-)?reassociate|licm|sink|loop-rotate|memcpyopt|mldst-"
      "motion|"
      "(?:load-store|slp)-vectorizer|function-attrs|inferattrs|deadargelim|argpromotion");
  std::vector<double> weights;
  weights.reserve(actions.size());
  for (const std::string& name : actions)
    weights.push_back(RE2::FullMatch(name, slow) ? 0.2 : RE2::FullMatch(name, shrinking) ? 5 : 1);
  return weights;
}

}  // namespace

std::optional<Recipe> FindRecipe(const Environment& environment) {
  const auto offers = [&](std::string_view name) {
    return std::ranges::count(environment.spaces().observation_space_list(), name,
                              &ObservationSpace::name) > 0;
  };
  if (!offers(kCommandLine) || !offers(kCodeSize) || !offers(kValidation)) return std::nullopt;
  if (offers("obj")) return Recipe{true, "-Os", "-Os", "obj"};
  if (offers("Bitcode")) return Recipe{false, "default<Oz>", "-Oz", "Bitcode"};
  return std::nullopt;
}

std::unique_ptr<Strategy> NewStrategyFor(const Recipe& recipe,
                                         const std::vector<std::string>& actions, uint64_t seed) {
  return recipe.settings ? NewGroupTesting(SortIntoFamilies(actions), seed)
                         : NewPassOrdering(WeighPasses(actions), seed);
}

}  // namespace spotter::cli
