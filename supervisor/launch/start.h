// Starts a service on a suitable device, or attaches to a running one.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "supervisor/channel/handshake.h"
#include "supervisor/launch/templates.h"
#include "supervisor/model/options.h"

namespace spotter::internal {

// A service that has answered GetSpaces.
struct Started {
  // Keeps the service's template, if it has one, until a restart has had the chance to use it.
  std::shared_ptr<const Template> origin;
  std::shared_ptr<Connection> connection;
  compiler_gym::GetSpacesReply spaces;
  compiler_gym::GetVersionReply version;
  Placement placement;
  std::string working_dir;
};

// The value of Program::directory that makes a service run in its own working directory. No real
// path can equal it.
inline constexpr std::string_view kInWorkingDirectory("\0", 1);

// If `templates` is null, a template forks only this one service, and ends with it.
absl::StatusOr<Started> StartService(const Program& program, const ServiceOptions& options,
                                     const std::string& id, Templates* templates);
absl::StatusOr<Started> AttachService(const std::string& address, const ServiceOptions& options,
                                      OnDisconnect on_disconnect);

}  // namespace spotter::internal
