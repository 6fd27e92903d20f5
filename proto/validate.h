// Checks events that came from a peer. Each function is pure, and returns the fault or "".

#pragma once

#include <string>

#include "proto/compiler_gym.pb.h"

namespace spotter::internal {

// Finds a tensor whose number of values contradicts its shape. An empty shape is not checked.
std::string FindMalformedTensor(const compiler_gym::Event& event);

std::string FindSpaceViolation(const compiler_gym::Event& event, const compiler_gym::Space& space);

}  // namespace spotter::internal
