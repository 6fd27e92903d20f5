#include "tasks/tune/subject.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"

namespace spotter::tasks {
namespace {

constexpr int kMaxFailedResets = 3;

}  // namespace

template <typename T>
absl::StatusOr<T> EnvironmentSubject::Await(const Request<T>& request) const {
  if (request.WaitFor(timeout_)) return std::move(request.Wait());
  request.Cancel();
  if (!absl::IsCancelled(request.Wait().status())) return std::move(request.Wait());
  return internal::ToStatus(
      internal::NewError(ServiceError::CALL, ServiceError::TIMED_OUT,
                         absl::StrCat("a candidate was given up after ",
                                      absl::Trunc(timeout_, absl::Milliseconds(100)))));
}

absl::Status EnvironmentSubject::Play(const Plan& plan) {
  DropBranch();
  root_plan_.reset();
  absl::Status reset = root_.Reset().status();
  failed_resets_ = reset.ok() ? 0 : failed_resets_ + 1;
  const bool may_pass = GetServiceError(reset).retryable() && failed_resets_ < kMaxFailedResets;
  fatal_error_ = may_pass ? absl::OkStatus() : reset;
  RETURN_IF_ERROR(reset);
  RETURN_IF_ERROR(Take(plan));
  root_plan_ = plan;
  return absl::OkStatus();
}

absl::Status EnvironmentSubject::Extend(const Plan& base, const Plan& more) {
  // If the branch has played the new base, it becomes the root, which saves a replay.
  if (branch_ && branch_plan_ == base) {
    std::swap(root_, *branch_);
    root_plan_ = base;
  }
  DropBranch();
  if (root_plan_ != base) RETURN_IF_ERROR(Play(base));
  absl::StatusOr<Environment> fork = root_.Fork();
  if (!fork.ok()) {
    root_plan_.reset();
    return fork.status();
  }
  branch_ = *std::move(fork);
  RETURN_IF_ERROR(Take(more));
  branch_plan_ = Join(base, more);
  return absl::OkStatus();
}

absl::StatusOr<std::string> EnvironmentSubject::State() {
  if (state_.empty()) return "";
  ASSIGN_OR_RETURN(const Event state, Observe(state_));
  return state.string_value();
}

absl::StatusOr<double> EnvironmentSubject::Measure() {
  ASSIGN_OR_RETURN(const Event event, Observe(metric_));
  const std::optional<double> value = AsNumber(event);
  if (value && std::isfinite(*value)) return *value;
  return internal::ToStatus(
      internal::NewError(ServiceError::CALL, ServiceError::REJECTED,
                         "the service's " + metric_ + " is not a finite number"));
}

absl::StatusOr<Event> EnvironmentSubject::Observe(const std::string& name) {
  return Await(current().ObserveAsync(name));
}

int EnvironmentSubject::recoveries() const {
  return root_.recoveries() + recoveries_of_branches_ + (branch_ ? branch_->recoveries() : 0);
}

absl::Status EnvironmentSubject::Take(const Plan& plan) {
  return plan.empty() ? absl::OkStatus() : Await(current().MultistepAsync(Expand(plan))).status();
}

void EnvironmentSubject::DropBranch() {
  if (branch_) recoveries_of_branches_ += branch_->recoveries();
  branch_.reset();
  branch_plan_.reset();
}

}  // namespace spotter::tasks
