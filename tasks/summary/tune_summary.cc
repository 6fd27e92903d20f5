// What `tune` prints.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "supervisor/error/text.h"
#include "tasks/arguments.h"
#include "tasks/output_file.h"
#include "tasks/tune/tuner.h"
#include "tools/spotter/bazel_run.h"
#include "tools/spotter/commands/commands.h"

namespace spotter::cli {
namespace {

// ", 1.2x better", or nothing where a ratio means nothing.
std::string DescribeGain(double baseline, double best) {
  const auto [low, high] = std::minmax(baseline, best);
  return low > 0 ? absl::StrFormat(", %.*gx better", high < 2 * low ? 4 : 3, high / low) : "";
}

std::string RunCommand(Flags flags, Tuner& tuner) {
  const Environment& environment = tuner.environment();
  const std::string& state = tuner.spec().state_observation;
  if (tuner.recipe()) flags.action_space = environment.action_space().name();
  return absl::StrCat(
      OwnCommand(), " ",
      internal::ShellJoin(RunArguments(
          flags, flags.benchmark.value_or(flags.id.empty() ? "" : environment.benchmark().uri()),
          FormatPlan(tuner.search().best().plan, ActionNames(environment.action_space())),
          state.empty() ? tuner.metric() : absl::StrCat(state, ",", tuner.metric()))));
}

Output ReportSearch(const Flags& flags, Tuner& tuner, bool confirmed) {
  const Environment& environment = tuner.environment();
  const Search& search = tuner.search();
  const Finding& best = search.best();
  const double before = search.baseline().value;
  const double after = best.value;
  const Tally& tally = tuner.tally();
  const std::vector<std::string> names = ActionNames(environment.action_space());
  Json actions = Json::array();
  for (const Repeat& repeat : best.plan) {
    const bool named = repeat.action < std::ssize(names);
    actions.insert(actions.end(), repeat.count,
                   named ? names[repeat.action] : absl::StrCat(repeat.action));
  }

  Output output;
  output.json = {{"placement", MessageToJson(environment.placement())},
                 {"benchmark", environment.benchmark().uri()},
                 {"action_space", environment.action_space().name()},
                 {"actions", actions},
                 {"metric", tuner.metric()},
                 {"baseline", before},
                 {"best", after},
                 {"confirmed", confirmed},
                 {"steps", tally.steps},
                 {"history", tally.history},
                 {"crashes", tally.crashes},
                 {"recoveries", tuner.recoveries()},
                 {"seed", tally.seed},
                 {"reproduce", RunCommand(flags, tuner)}};
  output.AddRow("device", DescribePlacement(environment.placement()));
  output.AddRow("benchmark", environment.benchmark().uri());
  output.AddRow(
      "searched",
      absl::StrCat(tally.steps, " candidates, ",
                   tuner.jobs() > 1 ? absl::StrCat(tuner.jobs(), " at once, ") : "", "seed ",
                   tally.seed, flags.interrupted() ? ", until interrupted" : ""));
  if (!tally.first_failure.empty()) {
    output.AddRow("failures", absl::StrCat(tally.crashes, " crashed or hung, ", tally.refusals,
                                           " refused. The first:\n", tally.first_failure));
  }
  if (tuner.recoveries() > 0) output.AddRow("recoveries", absl::StrCat(tuner.recoveries()));
  if (!best.state.empty()) output.AddRow(tuner.spec().state_observation, best.state);
  const std::string rival = tuner.recipe().value_or(Recipe()).baseline_flag;
  if (best.plan == search.baseline().plan) {
    output.AddRow(tuner.metric(), absl::StrCat(after, ": nothing reliably beat ",
                                               rival.empty() ? "the baseline" : rival));
  } else {
    output.AddRow(tuner.metric(), absl::StrCat(before, rival.empty() ? "" : " with " + rival,
                                               " -> ", after, DescribeGain(before, after),
                                               confirmed ? " (measured again)"
                                                         : " (not measured again: may be noise)"));
  }
  return output;
}

void ReportInspection(const Inspection& inspection, Output& output) {
  if (inspection.baseline_code_size && inspection.code_size) {
    const int64_t before = *inspection.baseline_code_size;
    const int64_t after = *inspection.code_size;
    output.json["code_size"] = {{"baseline", before}, {"best", after}};
    output.AddRow(
        ".text",
        absl::StrCat(before, " -> ", after, " bytes",
                     after > before ? ". To tune for this, use --minimize code_size" : ""));
  }
  output.json["validation"] = inspection.validation;
  output.json["command"] = inspection.command;
  output.AddRow("validation", inspection.validation);
  if (!inspection.rejected_command.empty()) {
    output.json["rejected_command"] = inspection.rejected_command;
    output.AddRow(
        "", "So the baseline stands in for the winner, which was:\n" + inspection.rejected_command);
  }
}

}  // namespace

absl::StatusOr<Output> Tune(const Flags& flags) {
  if (flags.output) RETURN_IF_ERROR(CheckWritable(*flags.output, flags));
  ASSIGN_OR_RETURN(const std::unique_ptr<Tuner> tuner, Tuner::Start(flags));
  const absl::Status searched = tuner->Run();
  const bool inspect = searched.ok() && tuner->recipe();
  const absl::StatusOr<Inspection> inspection = inspect ? tuner->Inspect() : Inspection();

  Output output = ReportSearch(flags, *tuner, /*confirmed=*/searched.ok());
  output.late_error = searched.ok() ? inspection.status() : searched;
  if (!inspect || !inspection.ok()) {
    output.AddRow("reproduce", output.json["reproduce"].get<std::string>());
    return output;
  }
  ReportInspection(*inspection, output);
  // The compiler's command needs a file.
  if (const std::string& uri = tuner->environment().benchmark().uri();
      !uri.starts_with("file://")) {
    std::vector<std::string> words = RunArguments(flags, uri, "", "");
    const std::string name = absl::StrCat(uri.starts_with("generator:") ? "csmith-" : "",
                                          uri.substr(uri.rfind('/') + 1), ".c");
    words.insert(words.begin() + 1, {"--save", "source=" + name});
    output.AddRow("source", absl::StrCat(OwnCommand(), " ", internal::ShellJoin(words)));
  }
  output.AddRow("command", inspection->command);
  if (flags.output) output.late_error = Save(inspection->product, *flags.output);
  return output;
}

}  // namespace spotter::cli
