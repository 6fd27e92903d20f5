#include "supervisor/env/manifest_fields.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>
#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "supervisor/data/load.h"
#include "supervisor/env/llvm10.h"
#include "supervisor/env/llvm_observations.h"
#include "supervisor/error/errors.h"
#include "supervisor/model/space_catalog.h"
#include "supervisor/process/paths.h"

namespace spotter::internal {

// The overloads below are static, since JsonObject would not find them in an unnamed namespace.

static void ReadField(const JsonField& field, GpuUse& place) {
  using enum GpuUse;
  field.Choose(place, {{"unknown", kUnknown}, {"on-demand", kOnDemand}, {"never", kNever}});
}

static void ReadField(const JsonField& field, RewardSpace::Goal& place) {
  using enum RewardSpace::Goal;
  field.Choose(place, {{"minimize", kMinimize}, {"maximize", kMaximize}});
}

static void ReadField(const JsonField& field, decltype(EnvironmentSpec::prepare_benchmark)& place) {
  field.Choose(place, {{"dataset", LoadFromDataset}, {"llvm10_bitcode", ToLlvm10Bitcode}});
}

static void ReadField(const JsonField& field, std::vector<DerivedObservation>& place) {
  using Maker = std::vector<DerivedObservation> (*)();
  field.ForEachItem([&](const JsonField& item) {
    Maker make = nullptr;
    item.Choose<Maker>(make,
                       {{"llvm", [] { return DerivedLlvmObservations(); }},
                        {"llvm10_validation", [] { return std::vector{Llvm10Validation()}; }}});
    if (make) std::ranges::move(make(), std::back_inserter(place));
  });
}

static void ReadField(const JsonField& field, RewardSpace& reward) {
  JsonObject object(field);
  object.Require("name", reward.name);
  object.Read("observation", reward.observation);
  if (reward.observation.empty()) reward.observation = reward.name;
  object.Read("goal", reward.goal);
  object.Read("scale_from", reward.scale_from);
  object.Read("scale_to", reward.scale_to);
  object.Read("per_session", reward.per_session);
  if (reward.scale_from.empty() && !reward.scale_to.empty())
    object.Fail("scale_to", "needs \"scale_from\"");
}

static void ReadField(const JsonField& field, TuningRecipe::Prior& prior) {
  JsonObject object(field);
  object.Require("pattern", prior.pattern);
  if (const std::optional<JsonField> weight = object.Find("weight");
      weight && weight->Expect(weight->value.is_number() && weight->value >= 0, "a number from 0"))
    weight->value.get_to(prior.weight);
  const std::optional<JsonField> counts = object.Find("counts");
  if (!counts) return;
  prior.counts.clear();
  counts->ForEachItem([&](const JsonField& count) {
    if (count.Expect(
            count.value.is_number_unsigned() && count.value >= 1 && count.value <= 1'000'000,
            "a whole number from 1 to a million"))
      prior.counts.push_back(count.value.get<int>());
  });
}

static void ReadField(const JsonField& field, TuningRecipe& recipe) {
  JsonObject object(field);
  object.Read("action_space", recipe.action_space);
  object.Read("baseline", recipe.baseline);
  object.Read("baseline_name", recipe.baseline_name);
  object.Read("product", recipe.product);
  object.Read("settings", recipe.settings);
  object.Read("priors", recipe.priors);
  object.Read("openings", recipe.openings);
  object.Read("next_step", recipe.next_step);
}

static void ReadField(const JsonField& field, SpeedGoal& speed) {
  JsonObject object(field);
  object.Read("parameters", speed.parameters);
  object.Require("reward", speed.reward);
  object.Read("recipe", speed.recipe);
}

namespace {

constexpr int kManifestVersion = 1;

// Gymnasium accepts these ids, and the command does not take one for a flag.
bool IsValidId(std::string_view id) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_.-/", c);
  };
  return !id.empty() && absl::ascii_isalnum(id.front()) && std::ranges::all_of(id, is_allowed) &&
         std::ranges::count(id, '/') <= 1 && id.back() != '/';
}

void ReadProgram(JsonObject& object, const ManifestOrigin& origin, Program& program) {
  const auto expand_placeholders = [&](std::string_view field, std::string& text) {
    if (!absl::StrContains(text, "${")) return;
    if (origin.python.empty() && absl::StrContains(text, "${python}"))
      object.Fail(field, "has ${python}, but there is no python3 on PATH");
    const std::string libexec = std::filesystem::path(HelperPath("")).parent_path();
    text = absl::StrReplaceAll(text, {{"${python}", origin.python},
                                      {"${libexec}", libexec},
                                      {"${manifest_dir}", origin.directory}});
  };
  const auto from_manifest = [&](const std::string& path) {
    return (std::filesystem::path(origin.directory) / path).lexically_normal();
  };
  if (object.Read("command", program.command) && !program.command.empty()) {
    for (std::string& word : program.command) expand_placeholders("command", word);
    std::string& file = program.command.front();
    std::error_code error;
    if (file.empty()) object.Fail("command", "starts with an empty string");
    if (!file.starts_with('/') && !origin.directory.empty() &&
        (absl::StrContains(file, '/') || is_regular_file(from_manifest(file), error)))
      file = from_manifest(file);
    // The command's arguments can then be relative paths too.
    program.directory = origin.directory;
  }
  if (object.Read("directory", program.directory) && !program.directory.empty()) {
    expand_placeholders("directory", program.directory);
    program.directory = from_manifest(program.directory);
  }
  object.Read("gpu_use", program.gpu_use, Program().gpu_use);
  object.Read("log_files", program.log_files);
  object.Read("recorded_variables", program.recorded_variables);
}

// Returns the reward that `field` names. If there is none, it records a fault and returns the end.
auto FindReward(const JsonObject& object, std::string_view field, const std::string& name,
                std::vector<RewardSpace>& rewards) {
  const auto found = std::ranges::find(rewards, name, &RewardSpace::name);
  if (found == rewards.end())
    object.Fail(field, "names " + QuoteBriefly(name) + ", which is not among the rewards");
  return found;
}

void ReadRewards(JsonObject& object, std::vector<RewardSpace>& rewards) {
  object.Read("rewards", rewards);
  std::set<std::string_view> names;
  for (const RewardSpace& reward : rewards) {
    if (!names.insert(reward.name).second)
      object.Fail("rewards", "has two rewards named " + QuoteBriefly(reward.name));
  }
  std::vector<std::string> unwanted;
  object.Read("without_rewards", unwanted);
  for (const std::string& name : unwanted) {
    const auto found = FindReward(object, "without_rewards", name, rewards);
    if (found != rewards.end()) rewards.erase(found);
  }
  std::optional<std::string> first;
  object.Read("reward_space", first);
  if (!first) return;
  const auto found = FindReward(object, "reward_space", *first, rewards);
  if (found != rewards.end()) std::rotate(rewards.begin(), found, found + 1);
}

void CheckPatterns(const JsonObject& object, std::string_view field, const TuningRecipe& recipe) {
  for (size_t i = 0; i < recipe.priors.size(); ++i) {
    if (const RE2 pattern(recipe.priors[i].pattern, RE2::Quiet); !pattern.ok()) {
      object.Fail(absl::StrCat(field, ".priors[", i, "].pattern"),
                  "is no regular expression: " + pattern.error());
    }
  }
}

void ReadSpec(JsonObject& object, const ManifestOrigin& origin, EnvironmentSpec& spec) {
  object.Read("description", spec.description);
  ReadProgram(object, origin, spec.program);
  object.Read("address", spec.address);
  object.Read("benchmark", spec.benchmark);
  object.Read("cpu_dataset", spec.cpu_dataset);
  object.Read("cuda_dataset", spec.cuda_dataset);
  object.Read("prepare_benchmark", spec.prepare_benchmark);
  object.Read("observation_space", spec.observation_space);
  object.Read("state_observation", spec.state_observation);
  object.Read("derived_observations", spec.derived_observations);
  ReadRewards(object, spec.rewards);
  object.Read("action_space", spec.action_space);
  object.Read("action_aliases", spec.action_aliases);
  object.Read("parameters", spec.parameters);
  object.Read("deterministic", spec.deterministic, true);
  object.Read("compiler", spec.compiler);
  if (object.Read("recipe", spec.recipe) && spec.recipe && !origin.built_in)
    CheckPatterns(object, "recipe", *spec.recipe);
  if (object.Read("speed", spec.speed) && spec.speed && !origin.built_in)
    CheckPatterns(object, "speed.recipe", spec.speed->recipe);

  if (spec.program.command.empty() && spec.address.empty())
    object.Fail("command", R"(is missing, and so are "address" and "base")");
  if (!spec.program.command.empty() && !spec.address.empty())
    object.Fail("address", R"(cannot go with a "command")");
  if (!spec.compiler.empty() && spec.program.command.empty())
    object.Fail("compiler", R"(needs "command")");
  if (spec.speed) FindReward(object, "speed.reward", spec.speed->reward, spec.rewards);
  if (const absl::Status status = ValidateSpec(spec);
      !status.ok() && object.fault().summary.empty())
    object.fault().summary = GetServiceError(status).summary();
}

// Applies the case of "for_compiler" that the user has chosen, and checks the others.
void ReadCompilerCases(JsonObject& object, const ManifestOrigin& origin,
                       const std::optional<std::string>& compiler, const VariableChanges& variables,
                       EnvironmentSpec& spec) {
  std::string variable;
  object.Read("compiler_variable", variable);
  const std::optional<JsonField> cases = object.Find("for_compiler");
  if (!cases) return;
  if (spec.compiler.empty()) object.Fail("for_compiler", R"(needs "compiler")");
  const char* inherited = getenv(variable.c_str());
  const std::string chosen =
      compiler.value_or(variables.contains(variable) ? variables.at(variable).value_or("")
                                                     : std::string(inherited ? inherited : ""));
  std::optional<EnvironmentSpec> for_chosen;
  cases->ForEachMember([&](const std::string& name, const JsonField& field) {
    if (name != chosen && origin.built_in) return;
    EnvironmentSpec changed = spec;
    JsonObject changes(field);
    ReadSpec(changes, origin, changed);
    if (name == chosen) for_chosen = std::move(changed);
  });
  if (for_chosen) spec = *std::move(for_chosen);
}

}  // namespace

void ReadManifestFields(const JsonField& manifest, const ManifestOrigin& origin,
                        const std::optional<std::string>& compiler,
                        const VariableChanges& variables, EnvironmentSpec& spec) {
  // A later version may have other fields, so the version is checked before them.
  if (const auto version = manifest.value.find("version");
      version != manifest.value.end() &&
      !JsonField{*version, "version", manifest.fault}.Expect(*version == kManifestVersion,
                                                             "1 in this release of Spotter"))
    return;
  JsonObject object(manifest);
  object.Find("version");
  spec.id.clear();
  object.Require("id", spec.id);
  if (!IsValidId(spec.id)) {
    object.Fail("id",
                R"(takes a name such as "mine-v0" or "lab/mine-v0", not )" + QuoteBriefly(spec.id));
  }
  // The caller has already followed the base, so only its type is checked here.
  std::string base;
  object.Read("base", base);
  ReadSpec(object, origin, spec);
  ReadCompilerCases(object, origin, compiler, variables, spec);
}

}  // namespace spotter::internal
