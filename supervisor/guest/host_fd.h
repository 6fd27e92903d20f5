#pragma once

#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "supervisor/error/service_error.h"
#include "supervisor/guest/fork.h"

namespace spotter::internal {

// A descriptor that we own inside the host. No exec'd or forked child keeps it, and it is never
// 0, 1 or 2, where a host that has closed those would print into it.
class HostFd {
 public:
  // `phase` goes into the SYSTEM error.
  static absl::StatusOr<std::pair<HostFd, HostFd>> SocketPair(ServiceError::Phase phase);
  static absl::StatusOr<HostFd> EventFd();
  // A Unix stream socket that never blocks.
  static absl::StatusOr<HostFd> Socket();

  HostFd() = default;
  HostFd(HostFd&& other) noexcept { *this = std::move(other); }
  HostFd& operator=(HostFd&& other) noexcept;
  ~HostFd() { Close(); }

  // -1 once closed or inherited, which poll() skips. Async-signal-safe.
  int get() const { return mark_.inherited() ? -1 : fd_; }
  void Close();

 private:
  explicit HostFd(int fd) : fd_(fd) {}
  static absl::StatusOr<HostFd> Make(std::string_view what, int (*open)());

  int fd_ = -1;
  ForkMark mark_;
};

}  // namespace spotter::internal
