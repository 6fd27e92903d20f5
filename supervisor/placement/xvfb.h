#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/host.pb.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {

// A private X server that renders in software. It has no TCP port, no socket file and a cookie of
// its own, and ends with this object or with the host.
struct Xvfb {
  std::unique_ptr<ProcessTree> server;
  // For DISPLAY and XAUTHORITY.
  std::string display;
  std::string authority;
};

// The one that this process's children are using, or a new one. Thread-safe. `tried` goes into the
// error, which is DISPLAY_UNAVAILABLE.
absl::StatusOr<std::shared_ptr<const Xvfb>> ShareXvfb(const Variables& variables,
                                                      const std::vector<DisplayReport>& tried,
                                                      const Cancellation* cancellation);

// DISPLAY_UNAVAILABLE if there is none to start.
absl::Status CheckXvfbInstalled(const Variables& variables,
                                const std::vector<DisplayReport>& tried);

// ":0.1: no such screen; ...".
std::string DescribeUnusable(const std::vector<DisplayReport>& displays);

}  // namespace spotter::internal
