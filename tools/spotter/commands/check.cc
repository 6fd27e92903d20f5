#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "tasks/arguments.h"
#include "tasks/check/examiner.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/output/progress.h"

namespace spotter::cli {
namespace {

constexpr int64_t kDefaultSteps = 8;
constexpr const char* kResultNames[] = {"PASS", "FAIL", "SKIP"};

}  // namespace

absl::StatusOr<Output> Check(const Flags& flags) {
  Examiner::Options options{.service = flags.service,
                            .action_space = flags.action_space,
                            .observations = flags.observe,
                            .steps = flags.steps.value_or(kDefaultSteps),
                            .seed = flags.seed.value_or(0)};
  ASSIGN_OR_RETURN(options.spec, FindSpec(flags));
  ASSIGN_OR_RETURN(options.benchmark, FindBenchmark(flags));
  Examiner examiner(std::move(options));

  Output output;
  ProgressLine progress;
  std::vector<std::string> failed;
  for (const Examiner::Test& test : Examiner::Tests()) {
    progress.Show(absl::StrCat("Checking: ", test.name));
    const absl::StatusOr<Verdict> outcome = examiner.Run(test);
    const ServiceError error = GetServiceError(outcome.status());
    const bool our_own = error.cause() == ServiceError::USAGE ||
                         error.cause() == ServiceError::CANCELLED ||
                         error.phase() == ServiceError::PLACE;
    if (our_own) return outcome.status();
    // Then no other test can run either, and the error itself says the most.
    const bool never_started =
        error.phase() == ServiceError::SPAWN || error.phase() == ServiceError::START;

    if (error.method() == "StartSession" && error.cause() == ServiceError::REJECTED &&
        !flags.benchmark) {
      return internal::UsageError(error.summary(),
                                  "Give it a benchmark that it knows, with --benchmark.");
    }
    const Verdict verdict =
        outcome.value_or(Verdict{Verdict::kFail, never_started ? error.summary() : Render(error)});
    output.json["checks"].push_back({{"name", test.name},
                                     {"result", kResultNames[verdict.result]},
                                     {"detail", verdict.detail}});
    output.AddRow(test.name, absl::StrCat(kResultNames[verdict.result],
                                          verdict.detail.empty() ? "" : "  ", verdict.detail));
    if (verdict.result == Verdict::kFail) failed.emplace_back(test.name);
    if (never_started) {
      output.late_error = outcome.status();
      return output;
    }
  }
  if (!failed.empty()) {
    output.late_error = internal::ToStatus(
        internal::NewError(ServiceError::CALL, ServiceError::PROTOCOL,
                           "the service failed these checks: " + absl::StrJoin(failed, ", ")));
  }
  return output;
}

}  // namespace spotter::cli
