#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "proto/extras.h"

namespace spotter::internal {

// A session's state as its service saved it. The host keeps it, so it outlives the service. Forks
// share its bytes. A plain value.
struct Checkpoint {
  // Takes the reply's checkpoint, if it has one. The journal then had `entries` entries.
  template <typename Reply>
  void Note(size_t entries, const Reply& reply) {
    if (const std::optional<std::string_view> offered = CheckpointOf(reply))
      *this = {entries, std::make_shared<std::string>(*offered)};
  }

  // How many of the journal's entries led to the saved state.
  size_t position = 0;
  // Null if the service has offered no checkpoint.
  std::shared_ptr<const std::string> bytes;
};

}  // namespace spotter::internal
