#pragma once

#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "supervisor/error/service_error.h"
#include "supervisor/guest/fork.h"

namespace spotter::internal {

// A descriptor that the library owns in the host process. Children lose it at fork and at exec. It
// is never 0, 1 or 2, because a host that had closed those could print into it by accident.
class HostFd {
 public:
  // Fails with a SYSTEM error in `phase`.
  static absl::StatusOr<std::pair<HostFd, HostFd>> SocketPair(ServiceError::Phase phase);
  static absl::StatusOr<HostFd> EventFd();
  // A Unix stream socket that never blocks.
  static absl::StatusOr<HostFd> Socket();

  HostFd() = default;
  HostFd(HostFd&& other) noexcept { *this = std::move(other); }
  HostFd& operator=(HostFd&& other) noexcept;
  ~HostFd() { Close(); }

  // Returns -1, which poll() skips, after Close() or in a forked child. Async-signal-safe.
  int get() const { return mark_.inherited() ? -1 : fd_; }
  void Close();

 private:
  explicit HostFd(int fd) : fd_(fd) {}
  static absl::StatusOr<HostFd> Make(std::string_view what, int (*open)());

  int fd_ = -1;
  ForkMark mark_;
};

}  // namespace spotter::internal
