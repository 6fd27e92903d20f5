// Finds X displays, and tests each by connecting to it.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/host.pb.h"
#include "supervisor/process/variables.h"

namespace spotter::internal {

// Reports the screens named by DISPLAY and `named`, and the other screens of their servers. If none
// is usable, also searches this user's local servers, unless SPOTTER_FIND_DISPLAYS is 0. Each of
// the two rounds blocks for up to two seconds. The errors are SYSTEM and CANCELLED.
absl::StatusOr<std::vector<DisplayReport>> InspectDisplays(const Variables& variables,
                                                           std::vector<std::string> named,
                                                           const Cancellation* cancellation);

// Adds the screen number if it is missing: ":0" gives ":0.0". Empty for an invalid name. Pure.
std::optional<std::string> FullDisplayName(const std::string& name);

struct DisplayEvidence {
  // A name from FullDisplayName().
  std::string name;
  // The user asked for this server by name, so it is accepted even if another user owns it.
  bool named = false;
  uid_t user = 0;
  // How the probe exited. Empty if it timed out.
  std::optional<ProcessExit> exit;
};

// Returns a report for the named screen, then one for each other screen of its server. Pure.
std::vector<DisplayReport> JudgeDisplay(const DisplayEvidence& evidence);

}  // namespace spotter::internal
