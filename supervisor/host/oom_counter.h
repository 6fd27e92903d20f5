#pragma once

#include <cstdint>
#include <string>

#include "supervisor/process/variables.h"

namespace spotter::internal {

// Watches the kernel's count of out-of-memory kills in this process's cgroup, or on the whole
// machine if the cgroup has no count. The count does not say which process was killed.
class OomCounter {
 public:
  // SPOTTER_MEMORY_CGROUP in `variables`, if set, overrides the search for the cgroup's directory.
  explicit OomCounter(const Variables& variables);

  // Whether the count has risen since construction.
  bool Rose() const;

 private:
  std::string file_;
  int64_t before_ = 0;
};

}  // namespace spotter::internal
