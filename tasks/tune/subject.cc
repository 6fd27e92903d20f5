#include "tasks/tune/subject.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "tasks/tune/recipe.h"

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
  // A compiler plays on a fork, so that the root keeps its costly state. Other services reset the
  // root, since their forks may be replays.
  const bool on_branch = !product_.empty() && root_plan_ && (branch_ || StartBranch().ok());
  if (!on_branch) DropBranch();
  std::optional<Plan>& played = on_branch ? branch_plan_ : root_plan_;
  played.reset();
  absl::Status reset = current().Reset().status();
  failed_resets_ = reset.ok() ? 0 : failed_resets_ + 1;
  const bool may_pass = GetServiceError(reset).retryable() && failed_resets_ < kMaxFailedResets;
  fatal_error_ = may_pass ? absl::OkStatus() : reset;
  RETURN_IF_ERROR(reset);
  RETURN_IF_ERROR(Take(plan));
  played = plan;
  return absl::OkStatus();
}

absl::Status EnvironmentSubject::Extend(const Plan& base, const Plan& more) {
  if (root_plan_ != base) {
    RETURN_IF_ERROR(Reach(base));
    Keep();
  }
  RETURN_IF_ERROR(StartBranch());
  RETURN_IF_ERROR(Take(more));
  branch_plan_ = Join(base, more);
  return absl::OkStatus();
}

absl::StatusOr<bool> EnvironmentSubject::Step(const Repeat& action) {
  std::optional<Plan>& played = branch_ ? branch_plan_ : root_plan_;
  std::optional<Plan> plan = std::exchange(played, std::nullopt);
  ASSIGN_OR_RETURN(const StepResult result, Await(current().MultistepAsync(Expand({action}))));
  if (plan) played = Join(*std::move(plan), {action});
  return !result.action_had_no_effect;
}

void EnvironmentSubject::Keep() {
  if (!branch_ || !branch_plan_) return;
  std::swap(root_, *branch_);
  root_plan_ = branch_plan_;
  DropBranch();
}

absl::Status EnvironmentSubject::StartBranch() {
  DropBranch();
  absl::StatusOr<Environment> fork = root_.Fork();
  if (!fork.ok()) {
    root_plan_.reset();
    return fork.status();
  }
  branch_ = *std::move(fork);
  return absl::OkStatus();
}

absl::StatusOr<std::string> EnvironmentSubject::State() {
  if (state_.empty()) return "";
  ASSIGN_OR_RETURN(const Event state, Observe(state_));
  return state.string_value();
}

absl::StatusOr<std::string> EnvironmentSubject::ExactState() {
  if (product_.empty()) return State();
  ASSIGN_OR_RETURN(const Event product, Observe(product_));
  return product.SerializeAsString();
}

absl::Status EnvironmentSubject::Reach(const Plan& plan) {
  if (branch_ && branch_plan_ == plan) return absl::OkStatus();
  if (root_plan_ != plan) return Play(plan);
  DropBranch();
  return absl::OkStatus();
}

bool EnvironmentSubject::Offers(std::string_view observation) const {
  return tasks::Offers(root_, observation);
}

absl::StatusOr<Event> EnvironmentSubject::Validate() { return current().Observe(kValidation); }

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
