#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spotter::internal {

// Returns the directories of this process's cgroup for `controller`, such as "cpu", and of its
// visible ancestors, innermost first. Handles cgroups v1 and v2. Pure: `cgroups` and `mounts` are
// the contents of /proc/self/cgroup and /proc/self/mountinfo.
std::vector<std::string> FindCgroups(std::string_view controller, std::string_view cgroups,
                                     std::string_view mounts);

// Reads those two files and calls FindCgroups(). `root` is prefixed to every path.
std::vector<std::string> OwnCgroups(std::string_view controller, const std::string& root = "");

}  // namespace spotter::internal
