// Starts a service on a suitable device, or attaches to a running one.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "supervisor/channel/handshake.h"
#include "supervisor/model/options.h"

namespace spotter::internal {

// A service that has answered GetSpaces.
struct Started {
  std::shared_ptr<Connection> connection;
  compiler_gym::GetSpacesReply spaces;
  compiler_gym::GetVersionReply version;
  Placement placement;
  std::string working_dir;
};

// The value of Program::directory that makes a service run in its own working directory. No real
// path can equal it.
inline constexpr std::string_view kInWorkingDirectory("\0", 1);

absl::StatusOr<Started> StartService(const Program& program, const ServiceOptions& options,
                                     const std::string& id);
absl::StatusOr<Started> AttachService(const std::string& address, const ServiceOptions& options,
                                      OnDisconnect on_disconnect);

}  // namespace spotter::internal
