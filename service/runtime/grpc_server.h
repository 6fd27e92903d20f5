#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/frame_server.h"

namespace spotter::runtime {

// Answers unary gRPC calls as bytes, each on a thread of its own.
//
// libgrpc is loaded on first use, through its C API. Linking it would double the start-up time of
// every service, although services that Spotter starts use frames.
class GrpcServer {
 public:
  // `path` looks like "/package.Service/Method", and `peer` like "ipv4:127.0.0.1:4321".
  using Handler = std::function<frames::Reply(std::string_view path, const std::string& peer,
                                              const std::string& request)>;

  // The server answers calls as soon as this returns. It has no authentication.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const std::string& address,
                                                           Handler handler);

  // Gives calls in flight a second to reply, then cancels them and waits for their handlers.
  virtual ~GrpcServer() = default;

  virtual int port() const = 0;
};

}  // namespace spotter::runtime
