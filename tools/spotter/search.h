// The search behind `spotter tune`: a hill climb that also branches from other states it has seen.

#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/guest/wait.h"
#include "tools/spotter/mutate.h"
#include "tools/spotter/plan.h"

namespace spotter::cli {

// What a search needs of an environment.
class Subject {
 public:
  virtual ~Subject() = default;

  // Starts afresh and takes the actions.
  virtual absl::Status Play(const Plan& plan) = 0;
  // Text that is the same for plans with the same effect. Empty if there is no telling.
  virtual absl::StatusOr<std::string> State() = 0;
  virtual absl::StatusOr<double> Measure() = 0;
};

struct Objective {
  bool maximize = false;
  // Whether measuring again gives the same value.
  bool deterministic = false;
};

struct Finding {
  Plan plan;
  std::string state;
  double value = 0;
};

// A call that fails leaves best() as it was.
class Search {
 public:
  Search(Subject& subject, Objective objective, int64_t action_count, uint64_t seed)
      : subject_(subject), objective_(objective), mutator_(action_count, seed) {}

  // Comes first.
  absl::Status MeasureBaseline();

  // Tasks that share a thread may each try one at once, on subjects of their own.
  absl::Status TryCandidate(Subject& subject);

  // Drops actions from the best plan while it stays as good.
  absl::Status Shorten(const internal::Deadline& deadline);

  // Measures the best and the baseline again, in turns. The search's own figures cannot be
  // reported: the best of many noisy values is lucky. If the best does not keep winning, the
  // baseline takes its place.
  absl::Status Confirm(const internal::Deadline& deadline);

  const Finding& baseline() const { return baseline_; }
  const Finding& best() const { return best_; }

 private:
  bool Beats(double value, double other) const {
    return objective_.maximize ? value > other : value < other;
  }
  absl::StatusOr<double> PlayAndMeasure(const Plan& plan);
  // Replaces one noisy measurement of the current plan with the median of three.
  absl::Status Steady(Subject& subject, double& value) const;
  // Adopts `plan` if it is as good as the best.
  absl::StatusOr<bool> TryShorter(const Plan& plan);

  Subject& subject_;
  const Objective objective_;
  Mutator mutator_;
  Finding baseline_;
  Finding best_;
  std::unordered_set<size_t> seen_states_;
  // A sample of the plans that reached new states.
  std::vector<Plan> branches_;
};

}  // namespace spotter::cli
