#pragma once

#include <optional>
#include <string>
#include <utility>

#include "supervisor/env/environment.h"
#include "tasks/tune/search.h"

namespace spotter::tasks {

// Plays a search's plans on an environment, which must outlive this object.
class EnvironmentSubject final : public Subject {
 public:
  // `state` and `metric` name observations. `state` may be empty.
  EnvironmentSubject(Environment& environment, std::string state, std::string metric)
      : root_(environment), state_(std::move(state)), metric_(std::move(metric)) {}

  absl::Status Play(const Plan& plan) override;
  absl::Status Extend(const Plan& base, const Plan& more) override;
  absl::StatusOr<std::string> State() override;
  absl::StatusOr<double> Measure() override;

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
  void DropBranch();
  template <typename T>
  absl::StatusOr<T> Await(const Request<T>& request) const;

  Environment& root_;
  const std::string state_;
  const std::string metric_;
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
