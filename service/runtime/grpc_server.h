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
// It loads libgrpc when it is first needed, through the C API. Linking it would cost every service
// half of its start, and under Spotter they speak frames.
class GrpcServer {
 public:
  // `path` is as "/package.Service/Method", and `peer` as "ipv4:127.0.0.1:4321".
  using Handler = std::function<frames::Reply(std::string_view path, const std::string& peer,
                                              const std::string& request)>;

  // Calls are answered from the moment that this returns. It has no authentication.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const std::string& address,
                                                           Handler handler);

  // Gives the calls in flight a second to reply, and then waits only for their handlers.
  virtual ~GrpcServer() = default;

  virtual int port() const = 0;
};

}  // namespace spotter::runtime
