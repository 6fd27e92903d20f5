#pragma once

#include <string_view>

namespace spotter::internal {

// Whether `table`, the text of /proc/net/tcp or tcp6, shows a listener on `port` at an address
// other than loopback. Pure.
bool ListensBeyondLoopback(std::string_view table, int port);

}  // namespace spotter::internal
