// Checks events that came from a peer. Pure. Each returns what is wrong, or "".

#pragma once

#include <string>

#include "proto/compiler_gym.pb.h"

namespace spotter::internal {

// Whether every tensor in it has as many values as its shape says. An empty shape says nothing.
std::string FindMalformedTensor(const compiler_gym::Event& event);

std::string FindEscapeFromSpace(const compiler_gym::Event& event, const compiler_gym::Space& space);

}  // namespace spotter::internal
