#include "tasks/tune/auditor.h"

#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "tasks/tune/recipe.h"

namespace spotter::tasks {
namespace {

// After a validation, the search runs for this many times as long before the next.
constexpr int kSearchPerValidation = 8;
// A first validation generates the code of two builds, and links and runs both.
constexpr absl::Duration kTimeToLinkAndRun = absl::Milliseconds(100);

// A result is worth having even if its size cannot be observed, so only a cancellation is an error.
absl::Status MeasureCode(EnvironmentSubject& subject, Inspection& inspection) {
  const absl::StatusOr<Event> size = subject.Observe(kCodeSize);
  if (size.ok()) inspection.code_size = size->int64_value();
  return absl::IsCancelled(size.status()) ? size.status() : absl::OkStatus();
}

}  // namespace

absl::Status Auditor::RecordBaseline(EnvironmentSubject& subject) {
  ASSIGN_OR_RETURN(baseline_, Inspect(subject, search_.baseline()));
  const absl::Time start = absl::Now();
  RETURN_IF_ERROR(MeasureCode(subject, baseline_.inspection));
  last_turn_ = absl::Now();
  code_size_took_ = last_turn_ - start;
  validation_took_ = 2 * code_size_took_ + kTimeToLinkAndRun;
  latest_ = validated_ = baseline_;
  return absl::OkStatus();
}

absl::Status Auditor::Follow(EnvironmentSubject& subject) {
  if (std::exchange(busy_, true)) return absl::OkStatus();
  const absl::Cleanup done = [&] { busy_ = false; };
  if (search_.Beats(search_.best().value, latest_.finding.value))
    RETURN_IF_ERROR(RecordBest(subject));
  const bool is_turn =
      every_best_ || absl::Now() >= last_turn_ + kSearchPerValidation * validation_took_;
  return is_turn && latest_.finding.plan != validated_.finding.plan ? ValidateLatest(subject)
                                                                    : absl::OkStatus();
}

void Auditor::ForgetGains() {
  baseline_.finding = search_.baseline();
  latest_ = validated_ = baseline_;
}

absl::Status Auditor::Conclude(EnvironmentSubject& subject) {
  RETURN_IF_ERROR(RecordBest(subject));
  RETURN_IF_ERROR(ValidateLatest(subject));
  if (validated_.inspection.code_size) return absl::OkStatus();
  RETURN_IF_ERROR(subject.Reach(validated_.finding.plan));
  return MeasureCode(subject, validated_.inspection);
}

absl::Duration Auditor::EstimateTimeToConclude() const {
  return code_size_took_ + validation_took_;
}

absl::StatusOr<Record> Auditor::Inspect(EnvironmentSubject& subject, Finding finding) const {
  RETURN_IF_ERROR(subject.Reach(finding.plan));
  Record record{std::move(finding)};
  record.inspection.validation = Verdict{Verdict::kSkip, "tune stopped before it was run"}.ToText();
  // A replay can end a little differently, and the figure must be that of this very product.
  if (search_.objective().deterministic) {
    ASSIGN_OR_RETURN(record.finding.value, subject.Measure());
  }
  ASSIGN_OR_RETURN(const Event command, subject.Observe(kCommandLine));
  record.inspection.command = command.string_value();
  ASSIGN_OR_RETURN(record.product, subject.Observe(product_));
  if (subject.Offers(kExternalCalls)) {
    ASSIGN_OR_RETURN(const Event calls, subject.Observe(kExternalCalls));
    const std::vector<std::string_view> names =
        absl::StrSplit(calls.string_value(), '\n', absl::SkipEmpty());
    record.external_calls = std::ssize(names);
  }
  return record;
}

absl::Status Auditor::RecordBest(EnvironmentSubject& subject) {
  ASSIGN_OR_RETURN(Record record, Inspect(subject, search_.best()));
  // Counts are compared, not names, because a pass may rightly replace one library call with
  // another.
  if (record.external_calls < baseline_.external_calls) {
    Reject(record, latest_);
  } else if (search_.objective().deterministic &&
             search_.Beats(latest_.finding.value, record.finding.value)) {
    search_.GoBackTo(latest_.finding);
  } else {
    latest_ = std::move(record);
    CorrectSearch();
  }
  return absl::OkStatus();
}

void Auditor::CorrectSearch() {
  if (search_.best().plan == latest_.finding.plan && search_.best().value != latest_.finding.value)
    search_.GoBackTo(latest_.finding);
}

absl::Status Auditor::Validate(EnvironmentSubject& subject, Record& record) const {
  // The verdict must be on the very product that is reported, and a replay may give another.
  ASSIGN_OR_RETURN(Record now, Inspect(subject, record.finding));
  if (now.product.SerializeAsString() != record.product.SerializeAsString())
    record = std::move(now);
  const absl::StatusOr<Event> verdict = subject.Validate();
  // A fault of the machine says nothing about the plan, for it or against it.
  if (absl::IsCancelled(verdict.status()) ||
      internal::CauseOf(verdict.status()) == ServiceError::SYSTEM)
    return verdict.status();
  record.inspection.validation =
      verdict.ok() ? verdict->string_value()
                   : Verdict{Verdict::kFail, GetServiceError(verdict.status()).summary()}.ToText();
  record.inspection.verdict = Verdict::ResultOf(record.inspection.validation);
  return absl::OkStatus();
}

absl::Status Auditor::ValidateLatest(EnvironmentSubject& subject) {
  const absl::Time start = absl::Now();
  RETURN_IF_ERROR(Validate(subject, latest_));
  last_turn_ = absl::Now();
  validation_took_ = last_turn_ - start;
  if (latest_.inspection.verdict == Verdict::kFail && !baseline_fails_) {
    RETURN_IF_ERROR(Validate(subject, baseline_));
    baseline_fails_ = baseline_.inspection.verdict == Verdict::kFail;
    if (validated_.finding.plan == baseline_.finding.plan) validated_ = baseline_;
  }
  // Once one plan has passed, only another that passes may take its place.
  const Verdict::Result verdict = latest_.inspection.verdict;
  if (validated_.inspection.verdict == Verdict::kPass
          ? verdict == Verdict::kPass
          : verdict != Verdict::kFail || baseline_fails_ == true) {
    validated_ = latest_;
    CorrectSearch();
    return absl::OkStatus();
  }
  Reject(latest_, validated_);
  latest_ = validated_;
  // After one failure, every new best is validated, so that no more time is spent on broken plans.
  every_best_ = true;
  return absl::OkStatus();
}

void Auditor::Reject(const Record& wrong, const Record& sound) {
  if (rejections_++ == 0) first_rejected_command_ = wrong.inspection.command;
  search_.GoBackTo(sound.finding);
}

const Record& Auditor::winner() const {
  const bool is_suspect = latest_.inspection.verdict == Verdict::kFail || baseline_fails_ == false;
  return is_suspect || validated_.inspection.verdict == Verdict::kPass ||
                 latest_.finding.plan == validated_.finding.plan
             ? validated_
             : latest_;
}

Inspection Auditor::Report() const {
  Inspection report = winner().inspection;
  report.baseline_code_size = baseline_.inspection.code_size;
  report.rejected_command = first_rejected_command_;
  report.rejections = rejections_;
  if (report.verdict == Verdict::kFail)
    report.validation +=
        ". The baseline fails too, so look for undefined behaviour in the benchmark";
  return report;
}

}  // namespace spotter::tasks
