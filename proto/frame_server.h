// The answering end of frames, shared by the service runtime and the bridge.

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "proto/frame.h"

namespace spotter::frames {

struct Reply {
  uint16_t status = 0;
  std::string payload;
};

Reply MalformedRequest(std::string_view what);

// Answers one call. Runs on several threads at once.
using Handler = std::function<Reply(Method method, const std::string& request)>;

absl::Status Greet(int offered, const std::string& grpc_socket = "");

// Serves each socket that arrives on `offered`, on a thread of its own. Returns once the host has
// gone or `stop_fd` is readable, and the calls in flight have finished.
void Serve(int offered, const Handler& handler, int stop_fd = -1);

}  // namespace spotter::frames
