#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/launch/crash_reporter.h"
#include "supervisor/report/stack_text.h"
#include "supervisor/report/store.h"
#include "tasks/replay/minimize.h"
#include "tasks/replay/replayer.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/commands/debugger.h"
#include "tools/spotter/output/progress.h"
#include "tools/spotter/output/report_rows.h"

namespace spotter::cli {
namespace {

bool FailsTheSameWay(const absl::Status& outcome, const ServiceError& expected,
                     internal::Lines lines) {
  const ServiceError error = GetServiceError(outcome);
  // A busy loop is caught at a different place each time.
  if (expected.cause() == ServiceError::TIMED_OUT)
    return error.cause() == expected.cause() && error.phase() == expected.phase();
  return !outcome.ok() &&
         internal::FailureKey(error, lines) == internal::FailureKey(expected, lines);
}

Output AskForConsent(const internal::LoadedReport& loaded, const Program& program) {
  Output output;
  CrashReport report = loaded.report;
  report.mutable_launch()->mutable_command()->Assign(program.command.begin(),
                                                     program.command.end());
  report.mutable_launch()->set_directory(program.directory);
  output.text = "Replaying it would run:\n";
  AddRowsOfWhatRuns(report, output);
  output.json = {{"launch", MessageToJson(report.launch())},
                 {"episode", MessageToJson(report.episode())}};
  output.late_error =
      internal::UsageError(loaded.path + " is not in your own store, so nothing was run",
                           "Its command, flags, benchmark and parameters can all run code as you. "
                           "If you trust them, add --trust.");
  return output;
}

absl::Status Shorten(const Replayer& replayer, const ServiceError& failure,
                     std::vector<int>& entries) {
  ProgressLine progress;
  int trials = 0;
  return Minimize(entries, [&](const std::vector<int>& fewer) -> absl::StatusOr<bool> {
    progress.Show(absl::StrCat("trial ", ++trials, ": ", entries.size(), " actions left"));
    absl::Status outcome = replayer.Play(fewer);
    if (internal::CauseOf(outcome) == ServiceError::CANCELLED) return outcome;
    return FailsTheSameWay(outcome, failure, internal::Lines::kCompare);
  });
}

std::vector<std::string> NamesOfEntries(const CrashReport& report,
                                        const std::vector<int>& entries) {
  std::vector<std::string> names;
  for (const int index : entries) {
    const CrashReport::Episode::Entry& entry = report.episode().entries(index);
    if (entry.has_action()) names.push_back(entry.name());
  }
  return names;
}

}  // namespace

absl::StatusOr<Output> Replay(const Flags& flags) {
  ASSIGN_OR_RETURN(const internal::LoadedReport loaded, internal::LoadReport(flags.report));
  const CrashReport& report = loaded.report;
  Replayer replayer(report, flags);
  if (!loaded.in_own_store && !flags.trust) return AskForConsent(loaded, replayer.program());
  if (const auto& withheld = report.launch().withheld_variables(); !withheld.empty()) {
    internal::Log(LogLevel::kWarning,
                  absl::StrCat("the host had changed ", absl::StrJoin(withheld, ", "),
                               ". Reports hold no such values: set them yourself if they matter."));
  }

  Output output;
  if (flags.gdb) {
    if (report.error().cause() == ServiceError::TIMED_OUT) {
      return internal::UsageError("--gdb stops at a fatal signal, and this report is of a timeout",
                                  "`spotter explain` shows where it was stuck.");
    }
    ASSIGN_OR_RETURN(output.exit_status, ReplayIntoDebugger(replayer));
    return output;
  }

  std::vector<int> entries = replayer.AllEntries();
  absl::Status outcome = replayer.Play(entries);
  // The report may be of another build.
  const bool reproduced = FailsTheSameWay(outcome, report.error(), internal::Lines::kIgnore);
  if (!reproduced) {
    output.AddRow("reproduced",
                  outcome.ok() ? "no: the service did not fail" : "no: it failed in another way");
    output.AddRow("recorded", report.error().summary());
    output.late_error = outcome;
  } else if (flags.shorten) {
    output.late_error = Shorten(replayer, GetServiceError(outcome), entries);
    // Once more, to leave the report that is worth passing on.
    replayer.options().crash_reports = true;
    if (const absl::Status again = replayer.Play(entries);
        FailsTheSameWay(again, report.error(), internal::Lines::kIgnore))
      outcome = again;
  }

  const std::vector<std::string> actions = NamesOfEntries(report, entries);
  output.json = {{"reproduced", reproduced}, {"actions", actions}};
  if (!reproduced) return output;
  ServiceError failure = GetServiceError(outcome);
  // The advice to minimize has just been taken.
  failure.set_hint(failure.hint().substr(0, failure.hint().find(internal::kMinimizeAdvice)));
  output.json["failure"] = MessageToJson(failure);
  output.text = Render(failure) + "\n";
  output.AddRow("reproduced", "yes");
  if (flags.shorten) {
    output.AddRow("actions", absl::StrCat(actions.size(), " of ", report.error().actions_size(),
                                          ": ", JoinActions(actions)));
  }
  return output;
}

}  // namespace spotter::cli
