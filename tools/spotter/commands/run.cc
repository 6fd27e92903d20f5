#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "proto/extras.h"
#include "supervisor/env/reward_tracker.h"
#include "supervisor/model/action_table.h"
#include "tasks/output_file.h"
#include "tasks/tune/plan.h"
#include "tools/spotter/commands/commands.h"

namespace spotter::cli {
namespace {

// Returns the observations to print. It checks their names and the files of --save first, so that a
// typing mistake does not cost a whole episode.
absl::StatusOr<std::vector<std::string>> ChooseObservations(const Flags& flags,
                                                            const Environment& environment) {
  std::vector<std::string> chosen = flags.observe;
  if (chosen.empty()) {
    chosen = {flags.spec.observation_space, flags.spec.state_observation};
    if (chosen.front().empty())
      chosen.front() = internal::TraitsOf(environment.spaces()).default_observation();
    if (!environment.reward_spaces().empty()) {
      chosen.push_back(environment.reward_spaces().front().observation);
    }
    std::erase(chosen, "");
  }
  std::vector<std::string> wanted = chosen;
  for (const auto& [name, file] : flags.saves) {
    RETURN_IF_ERROR(tasks::CheckOutput(file, flags.episodes.benchmark));
    wanted.push_back(name);
  }
  const auto& offered = environment.spaces().observation_space_list();
  for (const std::string& name : wanted) {
    RETURN_IF_ERROR(
        internal::IndexOf("observation", name, offered, &ObservationSpace::name).status());
  }
  return chosen;
}

// Takes one action at a time, so that an error blames the right one. Returns the last step, with
// the sum of the rewards that the service gave.
absl::StatusOr<StepResult> TakeActions(const Flags& flags, Environment& environment) {
  StepResult last;
  const auto take = [&](const Action& action) -> absl::Status {
    const std::optional<double> earned = last.service_reward;
    ASSIGN_OR_RETURN(last, environment.Step(action));
    if (earned) last.service_reward = *earned + last.service_reward.value_or(0);
    return absl::OkStatus();
  };
  for (const std::string& list : flags.actions) {
    // A text action may hold commas, so each use of the flag gives one.
    if (environment.action_space().space().has_string_value()) {
      RETURN_IF_ERROR(take(list));
      if (last.done) return last;
      continue;
    }
    for (const std::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      ASSIGN_OR_RETURN(const tasks::ParsedAction parsed,
                       tasks::ParseAction(item, ActionNames(environment.action_space())));
      for (int i = 0; i < parsed.count; ++i) {
        RETURN_IF_ERROR(take(parsed.action));
        if (last.done) return last;
      }
    }
  }
  return last;
}

absl::StatusOr<double> ScaleOf(const RewardSpace& reward, Environment& environment) {
  const auto read = [&](const std::string& name) -> absl::StatusOr<Event> {
    absl::StatusOr<Event> value = name.empty() ? Int64Event(0) : environment.Observe(name);
    return value.ok() ? value : internal::BlameBaseline(value.status(), reward.name);
  };
  ASSIGN_OR_RETURN(const Event from, read(reward.scale_from));
  ASSIGN_OR_RETURN(const Event to, read(reward.scale_to));
  return std::max(AsNumber(from).value_or(0) - AsNumber(to).value_or(0), 1.0);
}

absl::StatusOr<Output> PlayEpisode(const Flags& flags, Environment& environment) {
  ASSIGN_OR_RETURN(const std::vector<std::string> observations,
                   ChooseObservations(flags, environment));
  RETURN_IF_ERROR(environment.Reset().status());
  const bool rewarded = !environment.reward_spaces().empty() && !flags.actions.empty();
  const RewardSpace reward_space = rewarded ? environment.reward_spaces().front() : RewardSpace();
  Event before;
  if (rewarded) {
    ASSIGN_OR_RETURN(before, environment.Observe(reward_space.observation));
  }
  ASSIGN_OR_RETURN(const StepResult last, TakeActions(flags, environment));
  const bool done = last.done;

  Output output;
  const std::vector<std::string> actions = environment.actions();
  output.json = {{"placement", MessageToJson(environment.placement())},
                 {"benchmark", environment.benchmark().uri()},
                 {"actions", actions},
                 {"done", done},
                 {"observations", Json::object()},
                 {"reward", 0}};
  output.AddRow("device", DescribePlacement(environment.placement()));
  output.AddRow("benchmark", environment.benchmark().uri());
  output.AddRow("actions",
                absl::StrCat(actions.size(), done ? ", of which the last ended the episode" : ""));

  // The reward comes from the very value that is printed, since a timing differs each time.
  std::optional<Event> after;
  for (const std::string& name : observations) {
    if (output.json["observations"].contains(name)) continue;
    ASSIGN_OR_RETURN(const Event event, environment.Observe(name));
    if (name == reward_space.observation) after = event;
    const Json& value = output.json["observations"][name] = tasks::EventToJson(event);
    output.AddRow(name, event.has_string_value()  ? event.string_value()
                        : value.is_number_float() ? absl::StrCat(value.get<double>())
                                                  : Dump(value));
  }
  for (const auto& [name, file] : flags.saves) {
    ASSIGN_OR_RETURN(const Event event, environment.Observe(name));
    RETURN_IF_ERROR(tasks::WriteOutput(event, file));
  }
  if (const std::optional<uint64_t> seed = environment.seed()) output.json["seed"] = *seed;
  for (const auto& [key, event] : last.info) {
    const Json& value = output.json["info"][key] = tasks::EventToJson(event);
    output.AddRow("info " + key, event.has_string_value() ? event.string_value() : Dump(value));
  }
  if (last.service_reward && flags.spec.rewards.empty()) {
    output.json["reward"] = *last.service_reward;
    output.AddRow("reward", absl::StrCat(*last.service_reward));
    return output;
  }
  if (!rewarded) return output;
  if (!after) {
    ASSIGN_OR_RETURN(after, environment.Observe(reward_space.observation));
  }
  const double start = AsNumber(before).value_or(NAN);
  const double end = AsNumber(*after).value_or(NAN);
  ASSIGN_OR_RETURN(const double scale, ScaleOf(reward_space, environment));
  const double reward =
      (reward_space.goal == RewardSpace::Goal::kMaximize ? end - start : start - end) / scale;
  output.json["reward"] = reward;
  output.AddRow("reward", absl::StrCat(reward, " (", reward_space.observation, " went from ", start,
                                       " to ", end, ")"));
  return output;
}

}  // namespace

absl::StatusOr<Output> Run(const Flags& flags) {
  // With no observation and no reward selected, a step computes nothing.
  ASSIGN_OR_RETURN(Environment environment,
                   Make(flags.spec, flags.service,
                        {flags.episodes.benchmark, flags.episodes.action_space, "", "",
                         /*seed=*/flags.tune.seed}));
  ASSIGN_OR_RETURN(Output output, PlayEpisode(flags, environment));
  const int recoveries = environment.recoveries();
  output.json["recoveries"] = recoveries;
  if (recoveries > 0) output.AddRow("recoveries", absl::StrCat(recoveries));
  return output;
}

}  // namespace spotter::cli
