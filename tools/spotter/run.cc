#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "tools/spotter/commands.h"
#include "tools/spotter/plan.h"
#include "tools/spotter/target.h"

namespace spotter::cli {
namespace {

// Checked first, so that a slip of the finger does not cost a whole episode.
absl::StatusOr<std::vector<std::string>> ChooseObservations(const Flags& flags,
                                                            const Target& target) {
  std::vector<std::string> chosen = flags.observe;
  if (chosen.empty()) {
    chosen = {target.spec.observation_space, target.spec.state_observation};
    if (!target.environment.reward_spaces().empty()) {
      chosen.push_back(target.environment.reward_spaces().front().observation);
    }
    std::erase(chosen, "");
  }
  std::vector<std::string> offered;
  for (const ObservationSpace& space : target.environment.spaces().observation_space_list()) {
    offered.push_back(space.name());
  }
  for (const std::string& name : chosen) {
    if (std::ranges::find(offered, name) == offered.end())
      return internal::UnknownChoice("observation", name, offered);
  }
  return chosen;
}

// One at a time, so that an error names the action to blame. Returns whether the episode ended.
absl::StatusOr<bool> TakeActions(const Flags& flags, Environment& environment) {
  for (const std::string& list : flags.actions) {
    for (const std::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      ASSIGN_OR_RETURN(const ParsedAction parsed,
                       ParseAction(item, ActionNames(environment.action_space())));
      for (int i = 0; i < parsed.count; ++i) {
        ASSIGN_OR_RETURN(const StepResult result, environment.Step(parsed.action));
        if (result.done) return true;
      }
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<Output> Run(const Flags& flags) {
  ASSIGN_OR_RETURN(Target target, OpenTarget(flags));
  Environment& environment = target.environment;
  ASSIGN_OR_RETURN(const std::vector<std::string> observations, ChooseObservations(flags, target));
  RETURN_IF_ERROR(environment.Reset().status());
  ASSIGN_OR_RETURN(const bool done, TakeActions(flags, environment));

  Output output;
  const std::vector<std::string> actions = environment.actions();
  output.json = {{"placement", MessageToJson(environment.placement())},
                 {"benchmark", environment.benchmark().uri()},
                 {"actions", actions},
                 {"done", done},
                 {"observations", Json::object()},
                 {"reward", 0},
                 {"recoveries", 0}};
  output.AddRow("device", DescribePlacement(environment.placement()));
  output.AddRow("benchmark", environment.benchmark().uri());
  output.AddRow("actions",
                absl::StrCat(actions.size(), done ? ", of which the last ended the episode" : ""));

  for (const std::string& name : observations) {
    if (output.json["observations"].contains(name)) continue;
    ASSIGN_OR_RETURN(const Event event, environment.Observe(name));
    const Json& value = output.json["observations"][name] = EventToJson(event);
    output.AddRow(name, event.has_string_value()  ? event.string_value()
                        : value.is_number_float() ? absl::StrCat(value.get<double>())
                                                  : Dump(value));
  }
  if (!environment.reward_spaces().empty() && !actions.empty()) {
    const std::string name = environment.reward_spaces().front().name;
    ASSIGN_OR_RETURN(const double reward, environment.Reward(name));
    output.json["reward"] = reward;
    output.AddRow("reward", absl::StrCat(reward, " (", name, ")"));
  }
  return output;
}

}  // namespace spotter::cli
