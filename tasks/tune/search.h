// The search behind `spotter tune`: it tries a strategy's candidates, then trims and confirms the
// best.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/guest/wait.h"
#include "tasks/tune/plan.h"
#include "tasks/tune/strategies.h"

namespace spotter::tasks {

// What a search needs of an environment.
class Subject {
 public:
  virtual ~Subject() = default;

  // Starts afresh and takes the actions.
  virtual absl::Status Play(const Plan& plan) = 0;
  // Plays `base` and then `more`. It may start from a fork that it made after `base`.
  virtual absl::Status Extend(const Plan& base, const Plan& more) { return Play(Join(base, more)); }
  // Takes one more action after the plan that was last played. Returns whether it had an effect.
  virtual absl::StatusOr<bool> Step(const Repeat& action) = 0;
  // Says that the plan just played is likely to be the base of later ones.
  virtual void Keep() {}
  // Returns text that is equal for plans with the same effect, or "" if the subject cannot tell.
  virtual absl::StatusOr<std::string> State() = 0;
  virtual absl::StatusOr<double> Measure() = 0;
  // Like State(), but it may be costly, and so is used only to trim a plan whose value is noisy.
  virtual absl::StatusOr<std::string> ExactState() { return State(); }
};

struct Objective {
  bool maximize = false;
  // Whether measuring again gives the same value.
  bool deterministic = false;
  // Plans start with the baseline's actions, which trimming must leave.
  bool keep_baseline = false;
  // The value is noisy, but the service has raced it, and differences are beyond the noise.
  bool raced = false;
  // The value is deterministic, and measuring it costs less than an action does.
  bool cheap = false;
};

struct Finding {
  Plan plan;
  std::string state;
  double value = 0;
};

// Keeps the best plan that a strategy has found. A call that fails leaves best() as it was.
class Search {
 public:
  // The result is never worse than the plan `baseline`.
  Search(Subject& subject, Objective objective, std::unique_ptr<Strategy> strategy,
         Plan baseline = {})
      : subject_(subject),
        objective_(objective),
        strategy_(std::move(strategy)),
        baseline_{std::move(baseline)} {}

  // Call this before any other method.
  absl::Status MeasureBaseline();

  // Tries the strategy's next candidate, or returns nullopt if it has none left. Tasks that share a
  // thread may call this at once, each with its own subject.
  std::optional<absl::Status> TryCandidate(Subject& subject);

  // Drops actions from the best plan while it stays as good.
  absl::Status Shorten(const internal::Deadline& deadline);

  // Measures the best and the baseline again, in turns. The search's own figures cannot be
  // reported: the best of many noisy values is lucky. If the best does not keep winning, the
  // baseline takes its place.
  absl::Status Confirm(const internal::Deadline& deadline);

  // Gives up the best plan, and all that the strategy has built on it, for an earlier one.
  void GoBackTo(const Finding& sound);

  bool Beats(double value, double other) const {
    return objective_.maximize ? value > other : value < other;
  }
  const Objective& objective() const { return objective_; }
  const Finding& baseline() const { return baseline_; }
  const Finding& best() const { return best_; }

 private:
  double CostOf(double value) const { return objective_.maximize ? -value : value; }
  Scored ScoredBest() const { return {best_.plan, CostOf(best_.value)}; }
  // Plays and measures the proposal. Returns nullopt if it leads nowhere new.
  absl::StatusOr<std::optional<Finding>> Try(Subject& subject, Proposal& proposal);
  // Cuts the proposal down to its best prefix. Returns false if none beats the base.
  absl::StatusOr<bool> KeepBestPrefix(Subject& subject, Proposal& proposal) const;
  absl::StatusOr<double> PlayAndMeasure(const Plan& plan);
  // Replaces one noisy measurement of the current plan with the median of three.
  absl::Status Steady(Subject& subject, double& value) const;
  // Adopts `plan` if it is as good as the best. A noisy value cannot show that, so the plan must
  // then reach `exact_state`.
  absl::StatusOr<bool> TryShorter(const Plan& plan, const std::string& exact_state);

  Subject& subject_;
  const Objective objective_;
  std::unique_ptr<Strategy> strategy_;
  Finding baseline_;
  Finding best_;
  std::unordered_set<size_t> seen_states_;
};

}  // namespace spotter::tasks
