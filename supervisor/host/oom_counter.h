#pragma once

#include <cstdint>
#include <string>

#include "supervisor/process/variables.h"

namespace spotter::internal {

// Watches how many processes the kernel has killed for lack of memory in this process's cgroup, or
// on the whole machine if the cgroup has no count. It does not say which.
class OomCounter {
 public:
  // SPOTTER_MEMORY_CGROUP among `variables` names the cgroup's directory, if it cannot be found.
  explicit OomCounter(const Variables& variables);

  // Since construction.
  bool Rose() const;

 private:
  std::string file_;
  int64_t before_ = 0;
};

}  // namespace spotter::internal
