// The commands that run one of the jobs in tasks/, and print its result.

#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "tasks/doctor/test_gpu.h"
#include "tasks/tasks.h"
#include "tools/spotter/bazel_run.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/output/progress.h"
#include "tools/spotter/signals.h"

namespace spotter::cli {

absl::StatusOr<Output> Doctor(const Flags& flags) {
  if (flags.test_gpu) {
    ASSIGN_OR_RETURN(const CheckResult result, tasks::TestGpu(flags.service));
    return Output{tasks::Summarize(result)};
  }
  ASSIGN_OR_RETURN(const Checkup checkup, spotter::Doctor(flags.service));
  return Output{tasks::Summarize(checkup)};
}

absl::StatusOr<Output> Tune(const Flags& flags) {
  ProgressLine line;
  TuneOptions options = flags.tune;
  options.on_progress = [&](const TuneProgress& now) {
    if (!now.stage.empty()) {
      line.Show(now.stage);
    } else if (line.due()) {
      line.Show(absl::StrFormat("%3.0f%%  %d candidates  baseline %.6g  best so far %.6g",
                                100 * now.done, now.steps, now.baseline, now.best));
    }
  };
  ASSIGN_OR_RETURN(const TuneResult result,
                   spotter::Tune(flags.spec, options, flags.service, flags.episodes));
  return Output{tasks::Summarize(result, flags, OwnCommand())};
}

absl::StatusOr<Output> Reduce(const Flags& flags) {
  AlsoCancelOn(SIGTERM);
  AlsoCancelOn(SIGHUP);
  ProgressLine line;
  ReduceOptions options = flags.reduce;
  options.cancellation = flags.service.cancellation;
  options.on_progress = [&](std::string_view text) { line.Show(text); };
  ASSIGN_OR_RETURN(const ReduceResult result, ReduceCrash(flags.report, options));
  return Output{tasks::Summarize(result)};
}

absl::StatusOr<Output> Check(Flags flags) {
  RETURN_IF_ERROR(flags.Resolve());
  ProgressLine line;
  const CheckOptions options{
      flags.observe, flags.tune.steps.value_or(CheckOptions().steps), flags.tune.seed.value_or(0),
      [&](std::string_view name) { line.Show(absl::StrCat("Checking: ", name)); }};
  ASSIGN_OR_RETURN(const CheckResult result,
                   CheckService(flags.spec, options, flags.service, flags.episodes));
  return Output{tasks::Summarize(result)};
}

}  // namespace spotter::cli
