// A process tree's private directory.
//
// The keeper holds a lock on the directory. Other keepers remove any that they find unlocked.

#pragma once

#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace spotter::internal {

// How the names of this user's scratch directories start.
std::string ScratchPrefix();

// Creates `path`, mode 0700, and the `entries` in it. Returns the lock. On failure the result is
// invalid, errno says why, and nothing remains.
UniqueFd CreateScratch(const std::string& path, const std::vector<std::string>& entries);

// Removes `scratch` and all that it holds, whatever the permissions. Follows no symbolic link.
void RemoveScratch(const std::string& scratch);

// Removes the abandoned scratch directories beside `path`.
void SweepScratch(const std::string& path);

}  // namespace spotter::internal
