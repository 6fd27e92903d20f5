// The answering end of frames, shared by the service runtime and the bridge.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/call_thread.h"
#include "proto/frame.h"
#include "proto/frame.pb.h"

namespace spotter::frames {

struct Reply {
  uint16_t status = 0;
  std::string payload;
};

Reply MalformedRequest(std::string_view what);

// Answers one call. Runs on several threads at once.
using Handler = std::function<Reply(Method method, const std::string& request)>;

// Returns the thread on which the handler will do this call's work, or null if any thread will do.
using FindThread = std::function<std::shared_ptr<internal::CallThread>(const Frame& call)>;

// Sets the greeting's version, and sends it.
absl::Status Greet(int offered, Greeting greeting = {});

// Serves each socket that arrives on `offered`, on a thread of its own. Returns once the host has
// gone or `stop_fd` is readable, and the calls in flight have finished.
//
// If `find_thread` names a thread for a call, that thread answers it and then reads the socket
// itself. A run of calls for one thread therefore costs no switch between threads.
void Serve(int offered, const Handler& handler, int stop_fd = -1,
           const FindThread& find_thread = nullptr);

}  // namespace spotter::frames
