// Finds X displays, and proves each with a real handshake.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/host.pb.h"
#include "supervisor/process/variables.h"

namespace spotter::internal {

// Every screen of the servers that DISPLAY and `named` name, with those very screens first. Unless
// one of them is usable, or SPOTTER_FIND_DISPLAYS is 0, this user's other local servers follow.
// Blocks for up to two seconds on each of those two groups. The errors are SYSTEM and CANCELLED.
absl::StatusOr<std::vector<DisplayReport>> InspectDisplays(const Variables& variables,
                                                           std::vector<std::string> named,
                                                           const Cancellation* cancellation);

// With its screen number: ":0" gives ":0.0". Empty if it is no display name. Pure.
std::optional<std::string> FullDisplayName(const std::string& name);

struct DisplayEvidence {
  // A full name.
  std::string name;
  // The user has named this server, and so it may be anyone's.
  bool named = false;
  uid_t user = 0;
  // The probe's. Empty if it timed out.
  std::optional<ProcessExit> exit;
};

// `name` first, then the server's other screens. Pure.
std::vector<DisplayReport> JudgeDisplay(const DisplayEvidence& evidence);

}  // namespace spotter::internal
