// Makes `bazel run //:spotter` behave as the installed command does.

#pragma once

#include <string>

namespace spotter::cli {

// What to type to run this command again: "spotter", unless Bazel started it.
std::string OwnCommand();

// Bazel starts a program in a directory of its own. Goes back to the user's.
void ReturnToUserDirectory();

}  // namespace spotter::cli
