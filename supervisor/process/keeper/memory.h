// Measures and limits the memory of a process tree, through /proc. A cgroup will not do, because
// few users may create one. An rlimit will not do, because it counts reserved address space, and
// CUDA and the sanitizers reserve terabytes.

#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>

namespace spotter::internal {

// Returns the bytes that one process holds in memory or swap, excluding file pages.
uint64_t ResidentMemory(pid_t pid);

// Returns the bytes that the descendants of `ancestor` hold in memory or swap, excluding file
// pages. A quick estimate counts a shared page once for each process. If that exceeds
// `exact_above`, a slower measurement counts it only once.
uint64_t DescendantMemory(pid_t ancestor, uint64_t exact_above = 0);

// Measures this process's descendants periodically, and more often as they approach the limit.
class MemoryWatch {
 public:
  // 0 means no limit.
  explicit MemoryWatch(uint64_t limit) : limit_(limit) {}

  // The time until the next measurement, as a timeout for poll().
  int timeout_ms() const;

  // Measures if it is time to. Returns whether the limit has ever been exceeded.
  bool Update();
  // The total bytes in use when the limit was exceeded, or 0 if it has not been.
  uint64_t excess() const { return excess_; }

 private:
  using Clock = std::chrono::steady_clock;

  uint64_t limit_;
  uint64_t excess_ = 0;
  Clock::time_point next_look_;
};

}  // namespace spotter::internal
