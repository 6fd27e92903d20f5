#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/launch/crash_reporter.h"
#include "tasks/replay/replayer.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/commands/debugger.h"
#include "tools/spotter/output/progress.h"
#include "tools/spotter/output/report_rows.h"

namespace spotter::cli {
namespace {

Output AskForConsent(CrashReport report, const Program& program, const absl::Status& refusal) {
  Output output{{.late_error = refusal}};
  report.mutable_launch()->mutable_command()->Assign(program.command.begin(),
                                                     program.command.end());
  report.mutable_launch()->set_directory(program.directory);
  output.text = "Replaying it would run:\n";
  AddRowsOfWhatRuns(report, output);
  output.json = {{"launch", MessageToJson(report.launch())},
                 {"episode", MessageToJson(report.episode())}};
  return output;
}

}  // namespace

absl::StatusOr<Output> Replay(const Flags& flags) {
  ASSIGN_OR_RETURN(const internal::LoadedReport loaded, internal::LoadReport(flags.report));
  const CrashReport& report = loaded.report;
  ProgressLine line;
  tasks::Replayer replayer(
      loaded, {flags.command, flags.service, flags.start_timeout, flags.call_timeout, flags.shorten,
               flags.trust, [&](std::string_view text) { line.Show(text); }});
  if (const absl::Status trusted = replayer.CheckTrust(); !trusted.ok())
    return AskForConsent(report, replayer.program(), trusted);

  Output output;
  if (flags.gdb) {
    if (report.error().cause() == ServiceError::TIMED_OUT) {
      return internal::UsageError("--gdb stops at a fatal signal, and this report is of a timeout",
                                  "`spotter explain` shows where it was stuck.");
    }
    ASSIGN_OR_RETURN(output.exit_status, ReplayIntoDebugger(replayer));
    return output;
  }

  const ReplayResult result = replayer.Run();
  output.json = {{"reproduced", result.reproduced}, {"actions", result.actions}};
  output.late_error = result.reproduced ? result.error : result.outcome;
  if (!result.reproduced) {
    output.AddRow("reproduced", result.outcome.ok() ? "no: the service did not fail"
                                                    : "no: it failed in another way");
    output.AddRow("recorded", report.error().summary());
    return output;
  }
  ServiceError failure = GetServiceError(result.outcome);
  // The advice to minimize has just been taken.
  failure.set_hint(failure.hint().substr(0, failure.hint().find(internal::kMinimizeAdvice)));
  output.json["failure"] = MessageToJson(failure);
  output.text = Render(failure) + "\n";
  output.AddRow("reproduced", "yes");
  if (flags.shorten) {
    output.AddRow("actions",
                  absl::StrCat(result.actions.size(), " of ", report.error().actions_size(), ": ",
                               JoinActions(result.actions)));
  }
  return output;
}

}  // namespace spotter::cli
