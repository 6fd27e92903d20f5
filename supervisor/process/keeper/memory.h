// Measures and limits the memory of a process tree, through /proc. Neither a cgroup nor an rlimit
// will do: few users may create the first, and the second counts reservations, which CUDA and the
// sanitizers make by the terabyte.

#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>

namespace spotter::internal {

// The bytes that the descendants of `ancestor` hold in memory or in swap, less the pages of files,
// which the kernel can drop. A page that they share counts once, if the total is above
// `exact_above`.
uint64_t MemoryBelow(pid_t ancestor, uint64_t exact_above = 0);

// Looks at this process's descendants, the more often the nearer they are to a limit.
class MemoryWatch {
 public:
  // 0 means no limit.
  explicit MemoryWatch(uint64_t limit) : limit_(limit) {}

  // For poll(): the time until the next look.
  int timeout_ms() const;

  // Looks if it is time to. Returns whether they have been found over the limit.
  bool Update();
  // What they held then, or 0.
  uint64_t excess() const { return excess_; }

 private:
  using Clock = std::chrono::steady_clock;

  const uint64_t limit_;
  uint64_t excess_ = 0;
  Clock::time_point next_look_;
};

}  // namespace spotter::internal
