// Brings a service from nothing to an open Connection.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/channel/connection.h"

namespace spotter::internal {

struct ServiceLaunch {
  Placement placement;
  bool want_grpc = false;
  std::vector<std::string> log_files;
  // What `spotter ps` calls the service.
  std::string label;
};

// Starts `launch`, whose scratch directory becomes --working_dir. Offers frames and watches for
// port.txt, and takes whichever comes first. On failure no process remains. If the process
// greets as a template, the result has a template_fd() and takes no calls.
absl::StatusOr<std::unique_ptr<Connection>> LaunchService(Launch launch,
                                                          const ServiceLaunch& service,
                                                          const Deadline& deadline);

// What to do after losing the network connection to a service. The next process to answer at that
// address may be a new one, which reuses the ids of the old sessions.
enum class OnDisconnect { kCarryOn, kFail };

// Reaches a gRPC service that someone else runs.
absl::StatusOr<std::unique_ptr<Connection>> ConnectToService(const std::string& address,
                                                             OnDisconnect on_disconnect,
                                                             const Deadline& deadline);

// Returns the port in a port.txt, 0 if the file is still blank, or nullopt if it is invalid. Pure.
std::optional<int> ParsePortFile(std::string_view text);

// Whether `table`, the text of /proc/net/tcp or tcp6, shows a listener on `port` at an address
// other than loopback. Pure.
bool ListensBeyondLoopback(std::string_view table, int port);

}  // namespace spotter::internal
