#pragma once

#include <optional>
#include <random>

#include "proto/spaces.h"

namespace spotter::tasks {

// Draws an action. Numbers with no bounds, or with vast ones, stay near 0, and texts and sequences
// stay short. Returns nothing if the space is empty or opaque, or has only huge members.
std::optional<Event> RandomAction(const ActionSpace& space, std::mt19937_64& random);

}  // namespace spotter::tasks
