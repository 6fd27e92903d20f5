#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "tasks/tune/subject.h"
#include "tasks/tune/tune.h"

namespace spotter::tasks {

// A plan, with all that is reported of it, so that an interrupted search needs no further call.
struct Record {
  Finding finding;
  Inspection inspection;
  // The compiled result.
  Event product;
  // How many different functions outside the program it calls.
  int64_t external_calls = 0;
};

// Checks a compiler's best plan during the search, so that a miscompilation cannot lead it. A plan
// that fails sends the search back to the last one that did not. Tasks that share a thread may use
// this object at once.
//
// Each new best is recorded at once, and fails if it calls fewer external functions than the
// baseline does. That is how deleted live code usually shows. Validation is slow, so it runs only
// once the search has run for several times as long as the last validation took.
class Auditor {
 public:
  // `search` must outlive this object. `product` names an observation. With `every_best`,
  // validation runs for each new best.
  Auditor(Search& search, std::string product, bool every_best)
      : search_(search), product_(std::move(product)), every_best_(every_best) {}

  // Call this first, with `subject` at the baseline.
  absl::Status RecordBaseline(EnvironmentSubject& subject);
  // Call this after each candidate.
  absl::Status Follow(EnvironmentSubject& subject);
  // Goes back to the baseline. Call it once a timed plan has been measured again, since the earlier
  // figures were only the luckiest of many.
  void ForgetGains();
  // Records and validates the search's final plan, and measures its code.
  absl::Status Conclude(EnvironmentSubject& subject);
  absl::Duration EstimateTimeToConclude() const;

  // Returns the plan to report. A validated plan is preferred to a better one that is not.
  const Record& winner() const;
  // Returns the winner's inspection, with what is known of the baseline and of failures.
  Inspection Report() const;

 private:
  absl::StatusOr<Record> Inspect(EnvironmentSubject& subject, Finding finding) const;
  absl::Status RecordBest(EnvironmentSubject& subject);
  absl::Status ValidateLatest(EnvironmentSubject& subject);
  absl::Status Validate(EnvironmentSubject& subject, Record& record) const;
  // Gives the search the recorded value of its best plan, if a replay has changed that.
  void CorrectSearch();
  void Reject(const Record& wrong, const Record& sound);

  Search& search_;
  const std::string product_;
  bool every_best_;

  Record baseline_;
  // The best plan that has been recorded, and the best that has also been through validation.
  Record latest_;
  Record validated_;
  // Whether the baseline fails validation too. It is found out only after another plan has failed.
  std::optional<bool> baseline_fails_;
  int64_t rejections_ = 0;
  std::string first_rejected_command_;

  bool busy_ = false;
  absl::Duration code_size_took_;
  // Until the first validation, this is an estimate.
  absl::Duration validation_took_;
  absl::Time last_turn_;
};

}  // namespace spotter::tasks
