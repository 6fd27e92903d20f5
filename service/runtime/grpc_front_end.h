#pragma once

#include <string>

#include "service/runtime/dispatcher.h"

namespace spotter::runtime {

// Answers gRPC calls at `address` until `stop_fd` is readable. Calls `on_ready` with the port,
// once calls would be answered.
absl::Status ServeGrpc(Dispatcher& dispatcher, const std::string& address, int stop_fd,
                       absl::FunctionRef<absl::Status(int port)> on_ready);

}  // namespace spotter::runtime
