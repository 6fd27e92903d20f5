// Finds this process's cgroups, and reads their count of out-of-memory kills.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "supervisor/process/variables.h"

namespace spotter::internal {

// Returns the directories of this process's cgroup for `controller`, such as "cpu", and of its
// visible ancestors, innermost first. Handles cgroups v1 and v2. Pure: `cgroups` and `mounts` are
// the contents of /proc/self/cgroup and /proc/self/mountinfo.
std::vector<std::string> FindCgroups(std::string_view controller, std::string_view cgroups,
                                     std::string_view mounts);

// Reads those two files and calls FindCgroups(). `root` is prefixed to every path.
std::vector<std::string> OwnCgroups(std::string_view controller, const std::string& root = "");

// Watches the kernel's count of out-of-memory kills in this process's cgroup, or on the whole
// machine if the cgroup has no count. The count does not say which process was killed.
class OomCounter {
 public:
  // SPOTTER_MEMORY_CGROUP in `variables`, if set, overrides the search for the cgroup's directory.
  explicit OomCounter(const Variables& variables);

  // Whether the kernel keeps such a count.
  bool available() const { return !file_.empty(); }

  // Whether the count has risen since construction.
  bool Rose() const;

 private:
  std::string file_;
  int64_t before_ = 0;
};

}  // namespace spotter::internal
