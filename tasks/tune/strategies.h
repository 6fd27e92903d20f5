// The ways in which `spotter tune` chooses its candidates. They know nothing of environments. A
// cost is the metric, negated if more is better.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "tasks/tune/plan.h"

namespace spotter::tasks {

struct Scored {
  Plan plan;
  double cost = 0;
};

// The candidate is `base` and then `more`. Consecutive proposals with one base can start from
// forks.
struct Proposal {
  Scored base;
  Plan more;
  // A value that the strategy may set, to recognise the proposal in Learn().
  int64_t tag = 0;
  // Asks for a measurement after each action of `more`. The candidate is then the best prefix,
  // without the actions that had no effect, and Learn() gets that as `more`. A costly metric
  // ignores this.
  bool best_prefix = false;
};

// Several proposals may be out at once, and come back in any order.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // Returns nullopt once the strategy has nothing left to try.
  virtual std::optional<Proposal> Propose(const Scored& best) = 0;

  // `cost` is empty if the candidate failed, or led to a state that had been seen. `best` is the
  // best plan from before this result.
  virtual void Learn(const Proposal& /*proposal*/, std::optional<double> /*cost*/,
                     const Scored& /*best*/) {}

  // Some plans have turned out to be wrong. `sound` is the best that is known not to be.
  virtual void GoBackTo(const Scored& /*sound*/) {}
};

// For any service: mutates the best plan, or another that reached a new state.
std::unique_ptr<Strategy> NewClimb(int64_t action_count, uint64_t seed);

// Tries every action after the best plan, and again after the new best, until none helps.
std::unique_ptr<Strategy> NewGreedy(int64_t action_count);

// Tries random actions after `start`.
std::unique_ptr<Strategy> NewRandom(Plan start, int64_t action_count, uint64_t seed);

// For settings, of which most do nothing and the rest add up. It tries them in groups, one family
// after another, and halves a group that does harm in case that hides a gain.
std::unique_ptr<Strategy> NewGroupTesting(std::vector<Plan> families, uint64_t seed);

}  // namespace spotter::tasks
