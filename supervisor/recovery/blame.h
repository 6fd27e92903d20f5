// Decides whether a call is to blame for its service's death. docs/recovery.md has the rules. Pure.

#pragma once

#include <optional>

#include "supervisor/launch/running_service.h"

namespace spotter::internal {

// One try at a call, together with the replay that it needed first.
struct Attempt {
  // How far the last request got.
  CallTrace trace;
  // Whether the last request was replaying the episode's earlier actions.
  bool replaying = false;
  // The last death that this call was suspected of.
  std::optional<ServiceError> suspected_of;
  // How many services have lost their files during this call.
  int losses_of_files = 0;
  // Whether the call takes actions that depend on no others, and so must not be tried twice.
  bool independent = false;
};

enum class Blame {
  // The call timed out or was cancelled, so its caller gets that error.
  kGaveUp,
  // The call is tried again.
  kInnocent,
  // The call is tried again, and the same death once more will make it guilty.
  kSuspect,
  kGuilty,
};

Blame AssignBlame(const ServiceError& death, const Attempt& attempt);

}  // namespace spotter::internal
