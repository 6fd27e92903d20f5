#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include <glog/logging.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "supervisor/env/discovery.h"
#include "supervisor/spotter.h"
#include "tools/spotter/bazel_run.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/signals.h"

namespace spotter::cli {
namespace {

enum ExitStatus { kSuccess = 0, kFailure = 1, kUsage = 2, kInterrupted = 130 };

void LogVerbosely() {
  FLAGS_logtostderr = true;
  google::InitGoogleLogging("spotter");
  SetLogCallback([](LogLevel level, std::string_view line) {
    LOG_AT_LEVEL(level == LogLevel::kWarning ? google::GLOG_WARNING : google::GLOG_INFO) << line;
  });
}

// The wheel's launcher, gym_spotter_command.py, passes its Python and that Python's path as the
// lines of a variable. Children must not inherit the variable, since it describes only this
// process.
void AdoptLaunchersPython() {
  constexpr char kVariable[] = "SPOTTER_LAUNCHER_PYTHON";
  const char* value = getenv(kVariable);
  if (!value) return;
  const std::vector<std::string> lines = absl::StrSplit(value, '\n');
  internal::UsePython({lines.front(), {lines.begin() + 1, lines.end()}});
  unsetenv(kVariable);
}

absl::StatusOr<Output> Execute(const std::vector<std::string>& args) {
  ASSIGN_OR_RETURN(Flags flags, ParseFlags(args));
  if (flags.service.verbose) LogVerbosely();
  ASSIGN_OR_RETURN(flags.service.cancellation, CancelOnInterrupt());
  switch (flags.subcommand) {
    case Flags::Subcommand::kDoctor:
      return Doctor(flags);
    case Flags::Subcommand::kRun:
      return OnEachBenchmark(flags, Run);
    case Flags::Subcommand::kTune:
      return OnEachBenchmark(flags, Tune);
    case Flags::Subcommand::kExec:
      return Exec(flags);
    case Flags::Subcommand::kCheck:
      return Check(flags);
    case Flags::Subcommand::kCrashes:
      return Crashes();
    case Flags::Subcommand::kExplain:
      return Explain(flags);
    case Flags::Subcommand::kReplay:
      return Replay(flags);
    case Flags::Subcommand::kReduce:
      return Reduce(flags);
    case Flags::Subcommand::kPs:
      return Ps();
    case Flags::Subcommand::kLogs:
      return Logs(flags);
    case Flags::Subcommand::kStack:
      return Stack(flags);
    case Flags::Subcommand::kDatasets:
      return Datasets(flags);
    case Flags::Subcommand::kFetch:
      return Fetch(flags);
    default:
      return Output{{.json = {{"help", flags.help}}, .text = flags.help}};
  }
}

int Main(const std::vector<std::string>& args) {
  ReturnToUserDirectory();
  AdoptLaunchersPython();
  absl::StatusOr<Output> result = Execute(args);
  Output output = result.ok() ? *std::move(result) : Output{{.late_error = result.status()}};
  const bool failed = !output.late_error.ok();
  const ServiceError error = GetServiceError(output.late_error);

  if (failed) output.json["error"] = MessageToJson(error);
  if (!WriteAll(STDOUT_FILENO, WantsJson(args) ? Dump(output.json) + "\n" : output.text)) {
    WriteAll(STDERR_FILENO,
             absl::StrCat("spotter: cannot write the result: ", ErrnoText(errno), "\n"));
    return kFailure;
  }
  if (failed && !WantsJson(args)) WriteAll(STDERR_FILENO, "spotter: " + Render(error));

  if (output.signal != 0) DieBy(output.signal);
  if (output.exit_status) return *output.exit_status;
  if (WasInterrupted()) return kInterrupted;
  if (!failed) return kSuccess;
  return error.cause() == ServiceError::USAGE ? kUsage : kFailure;
}

}  // namespace
}  // namespace spotter::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only a misuse of Json throws, and that should crash.
int main(int argc, char** argv) { return spotter::cli::Main({argv + 1, argv + argc}); }
