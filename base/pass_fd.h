// Passes descriptors between processes over a Unix socket, each with one byte of data.

#pragma once

#include <optional>

#include "base/unique_fd.h"

namespace spotter {

// `flags` are those of send(). On failure, errno holds the reason. It never raises SIGPIPE.
bool SendFd(int socket, int fd, int flags = 0);

// Blocks until a descriptor arrives. Returns nothing if the peer has gone, and an invalid UniqueFd
// if this process is at its limit of descriptors.
std::optional<UniqueFd> ReceiveFd(int socket);

}  // namespace spotter
