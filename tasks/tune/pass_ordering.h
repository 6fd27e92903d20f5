#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tasks/tune/strategies.h"

namespace spotter::tasks {

// A strategy for passes, whose order matters. It tries the `openings`, which have done well on
// other programs, and climbs from the best few. A climb mostly appends, which is cheap, and favours
// the passes that have helped. `promise` has a weight for each action, to begin with.
std::unique_ptr<Strategy> NewPassOrdering(std::vector<double> promise, uint64_t seed,
                                          std::vector<Plan> openings = {});

}  // namespace spotter::tasks
