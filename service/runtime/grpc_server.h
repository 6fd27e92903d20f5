#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "proto/frame_server.h"

namespace spotter::runtime {

// `path` looks like "/package.Service/Method", and `peer` like "ipv4:127.0.0.1:4321".
using GrpcHandler = std::function<frames::Reply(std::string_view path, const std::string& peer,
                                                const std::string& request)>;

// Answers unary gRPC calls as bytes, each on a thread of its own and with no authentication, until
// `while_serving` returns. Calls in flight then get a second to reply, after which they are
// cancelled and their handlers are awaited.
//
// libgrpc is loaded on first use, through its C API. Linking it would double the start-up time of
// every service, although services that Spotter starts use frames.
absl::Status RunGrpcServer(const std::string& address, GrpcHandler handler,
                           absl::FunctionRef<absl::Status(int port)> while_serving);

}  // namespace spotter::runtime
