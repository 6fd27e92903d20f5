#include "tasks/check/check.h"

#include "absl/strings/str_join.h"
#include "supervisor/error/errors.h"
#include "tasks/check/examiner.h"

namespace spotter {

absl::StatusOr<CheckResult> CheckService(const EnvironmentSpec& spec, const CheckOptions& options,
                                         const ServiceOptions& service,
                                         const EpisodeOptions& episodes) {
  tasks::Examiner examiner(spec, options, service, episodes);
  CheckResult result;
  std::vector<std::string> failed;
  for (const tasks::Examiner::Test& test : tasks::Examiner::Tests()) {
    if (options.on_progress) options.on_progress(test.name);
    const absl::StatusOr<Verdict> outcome = examiner.Run(test);
    const ServiceError error = GetServiceError(outcome.status());
    if (error.cause() == ServiceError::USAGE || error.cause() == ServiceError::CANCELLED ||
        error.phase() == ServiceError::PLACE)
      return outcome.status();
    if (error.method() == "StartSession" && error.cause() == ServiceError::REJECTED &&
        !episodes.benchmark)
      return internal::UsageError(error.summary(),
                                  "Give it a benchmark that it knows, with --benchmark.");
    // If the service cannot start, no other check can run either.
    if (error.phase() == ServiceError::SPAWN || error.phase() == ServiceError::START) {
      result.checks.emplace_back(test.name, Verdict{Verdict::kFail, error.summary()});
      result.error = outcome.status();
      return result;
    }
    result.checks.emplace_back(test.name, outcome.value_or(Verdict{Verdict::kFail, Render(error)}));
    if (result.checks.back().second.result == Verdict::kFail) failed.emplace_back(test.name);
  }
  if (!failed.empty()) {
    result.error = internal::ToStatus(
        internal::NewError(ServiceError::CALL, ServiceError::PROTOCOL,
                           "the service failed these checks: " + absl::StrJoin(failed, ", ")));
  }
  return result;
}

}  // namespace spotter
