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

// Returns the Xvfb that this process's children share, and starts one if needed. Thread-safe. Fails
// with DISPLAY_UNAVAILABLE, whose message lists the displays in `tried`.
absl::StatusOr<std::shared_ptr<const Xvfb>> ShareXvfb(const Variables& variables,
                                                      const std::vector<DisplayReport>& tried,
                                                      const Cancellation* cancellation);

// Fails with DISPLAY_UNAVAILABLE if Xvfb is not on PATH.
absl::Status CheckXvfbInstalled(const Variables& variables,
                                const std::vector<DisplayReport>& tried);

// Lists the unusable displays with their reasons, as in ":0.1: no such screen; ...".
std::string DescribeUnusable(const std::vector<DisplayReport>& displays);

}  // namespace spotter::internal
