#pragma once

#include <cstdint>
#include <random>

#include "tasks/tune/plan.h"

namespace spotter::tasks {

// Makes random neighbours of a plan, knowing nothing of what its actions mean.
class Mutator {
 public:
  Mutator(int64_t action_count, uint64_t seed) : action_count_(action_count), random_(seed) {}

  Plan Mutate(Plan plan);

  // From 0 to `limit` - 1.
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

 private:
  int RandomCount();
  void Insert(Plan& plan, int64_t position, int64_t length);

  int64_t action_count_;
  std::mt19937_64 random_;
};

}  // namespace spotter::tasks
