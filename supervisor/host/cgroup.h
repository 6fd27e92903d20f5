#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spotter::internal {

// The directories of this process's cgroup for `controller`, such as "cpu", and of each ancestor
// that can be seen, innermost first. Either version of cgroups will do. Pure: the other two are
// the texts of /proc/self/cgroup and /proc/self/mountinfo.
std::vector<std::string> FindCgroups(std::string_view controller, std::string_view cgroups,
                                     std::string_view mounts);

// The same, reading those two files. Every path is under `root`.
std::vector<std::string> OwnCgroups(std::string_view controller, const std::string& root = "");

}  // namespace spotter::internal
