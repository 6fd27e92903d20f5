#pragma once

#include <optional>
#include <string>
#include <utility>

#include "supervisor/env/environment.h"
#include "tasks/tune/search.h"

namespace spotter::tasks {

// Plays a search's plans on an environment, which must outlive this object. That environment is the
// root, which stays at a plan that others extend. Candidates run on a fork of it, the branch.
class EnvironmentSubject final : public Subject {
 public:
  // `state`, `metric` and `product` name observations. Only `metric` may not be empty.
  EnvironmentSubject(Environment& environment, std::string state, std::string metric,
                     std::string product)
      : root_(environment),
        state_(std::move(state)),
        metric_(std::move(metric)),
        product_(std::move(product)) {}

  absl::Status Play(const Plan& plan) override;
  absl::Status Extend(const Plan& base, const Plan& more) override;
  absl::StatusOr<bool> Step(const Repeat& action) override;
  void Keep() override;
  absl::StatusOr<std::string> State() override;
  absl::StatusOr<double> Measure() override;
  absl::StatusOr<std::string> ExactState() override;

  // Plays `plan`, unless it is the plan that was last played.
  absl::Status Reach(const Plan& plan);
  // Observes the verdict. The service limits how long the program runs, so the timeout does not.
  absl::StatusOr<Event> Validate();

  bool Offers(std::string_view observation) const;
  // Observes the result of the plan that was last played.
  absl::StatusOr<Event> Observe(const std::string& name);

  // A call that takes longer than this is given up, as TIMED_OUT.
  void set_timeout(absl::Duration timeout) { timeout_ = timeout; }

  // A failure that every later candidate would meet too, such as a service that cannot start.
  const absl::Status& fatal_error() const { return fatal_error_; }

  int recoveries() const;

 private:
  Environment& current() { return branch_ ? *branch_ : root_; }
  absl::Status Take(const Plan& plan);
  absl::Status StartBranch();
  void DropBranch();
  template <typename T>
  absl::StatusOr<T> Await(const Request<T>& request) const;

  Environment& root_;
  const std::string state_;
  const std::string metric_;
  const std::string product_;
  absl::Duration timeout_ = absl::InfiniteDuration();

  // The plan that `root_` has played. It is unset after a failure.
  std::optional<Plan> root_plan_;
  std::optional<Environment> branch_;
  std::optional<Plan> branch_plan_;
  int recoveries_of_branches_ = 0;
  int failed_resets_ = 0;
  absl::Status fatal_error_;
};

}  // namespace spotter::tasks
