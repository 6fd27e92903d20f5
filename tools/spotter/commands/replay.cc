#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <thread>
#include <utility>

#include <re2/re2.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/unique_fd.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/wait.h"
#include "supervisor/launch/crash_reporter.h"
#include "supervisor/process/paths.h"
#include "supervisor/report/capture/contract.h"
#include "tasks/replay/replayer.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/output/progress.h"
#include "tools/spotter/output/report_rows.h"

namespace spotter::cli {
namespace {

using internal::NewError;
using internal::ToStatus;

absl::StatusOr<int> RunGdb(const std::string& gdb, const std::string& pid) {
  // The process waits in a signal handler. Once that returns, gdb sees the fault where it happened.
  const std::array<const char*, 7> argv = {"gdb", "-q",       "-p",   pid.c_str(),
                                           "-ex", "continue", nullptr};
  pid_t child = 0;
  if (const int error = posix_spawn(&child, gdb.c_str(), nullptr, nullptr,
                                    const_cast<char**>(argv.data()), environ)) {
    return internal::SystemError(ServiceError::SPAWN, "run " + gdb, error);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

absl::Status NothingToDebug(const absl::Status& outcome) {
  if (outcome.ok())
    return ToStatus(NewError(ServiceError::CALL, ServiceError::REPLAY_DIVERGED,
                             "the service did not fail this time, so there is nothing to debug"));
  ServiceError error = GetServiceError(outcome);
  error.mutable_hint()->append("\nThe debugger was not started: no fatal signal was caught.");
  return ToStatus(error);
}

// Replays, and gives the terminal to gdb once the service has stopped at its fault. Returns gdb's
// exit status. If no fault comes, the error is the replay's, or says that there was none.
absl::StatusOr<int> ReplayIntoDebugger(tasks::Replayer replayer) {
  ASSIGN_OR_RETURN(const internal::Variables variables, internal::ChildVariables({}));
  const std::string gdb = internal::FindProgram("gdb", variables);
  if (gdb.empty()) {
    return ToStatus(NewError(ServiceError::SPAWN, ServiceError::PROGRAM_NOT_FOUND,
                             "gdb is not on PATH", "Install the package gdb."));
  }
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return internal::SystemError(ServiceError::SPAWN, "create a pipe", errno);
  const UniqueFd news(ends[0]);
  const UniqueFd writer(ends[1]);

  ServiceOptions& options = replayer.options();
  options.variables[capture::kDebuggerVariable] =
      absl::StrCat("/proc/", getpid(), "/fd/", writer.get());
  // By default ASan exits on an error, and raises no signal for gdb to stop at.
  options.variables["ASAN_OPTIONS"] =
      internal::ValueOf(variables, "ASAN_OPTIONS") + ":abort_on_error=1";
  // Neither the time that the user takes nor their Ctrl-C in gdb may end the service.
  options.start_timeout = options.call_timeout = options.stop_grace = absl::Hours(24);
  ASSIGN_OR_RETURN(const std::shared_ptr<Cancellation> finished, Cancellation::Create());
  const std::shared_ptr<Cancellation> interrupt = std::exchange(options.cancellation, finished);

  absl::Status outcome;
  std::jthread replay([&] {
    outcome = replayer.Play(replayer.AllEntries());
    WriteAll(writer.get(), "\n");
  });
  const absl::Cleanup stop = [&] { finished->Cancel(); };
  std::array<char, 32> line{};
  const internal::Deadline never(absl::InfiniteDuration(), interrupt.get());
  if (WaitFor(news.get(), POLLIN, never) == internal::Wake::kReady &&
      read(news.get(), line.data(), line.size() - 1) > 0 && absl::ascii_isdigit(line[0])) {
    return RunGdb(gdb, std::string(line.data(), std::strcspn(line.data(), "\n")));
  }
  finished->Cancel();
  replay.join();
  return NothingToDebug(outcome);
}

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
  RE2::Replace(failure.mutable_hint(), RE2::QuoteMeta(internal::kMinimizeAdvice) + ".*", "");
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
