#include "supervisor/guest/host_fd.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/unique_fd.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

UniqueFd AboveStdio(UniqueFd fd) {
  if (!fd.valid() || fd.get() > STDERR_FILENO) return fd;
  return UniqueFd(fcntl(fd.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

}  // namespace

absl::StatusOr<std::pair<HostFd, HostFd>> HostFd::SocketPair(ServiceError::Phase phase) {
  auto held = HoldOffFork();
  std::array<int, 2> fds = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds.data());
  UniqueFd first = AboveStdio(UniqueFd(fds[0]));
  UniqueFd second = AboveStdio(UniqueFd(fds[1]));
  if (!first.valid() || !second.valid()) return SystemError(phase, "create a socket", errno);
  SetCloseOnFork(held, first.get(), true);
  SetCloseOnFork(held, second.get(), true);
  held.unlock();
  return std::pair(HostFd(first.Release()), HostFd(second.Release()));
}

absl::StatusOr<HostFd> HostFd::EventFd() {
  return Make("create an eventfd", [] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); });
}

absl::StatusOr<HostFd> HostFd::Socket() {
  return Make("create a socket",
              [] { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); });
}

absl::StatusOr<HostFd> HostFd::Make(std::string_view what, int (*open)()) {
  auto held = HoldOffFork();
  UniqueFd fd = AboveStdio(UniqueFd(open()));
  if (!fd.valid()) return SystemError(ServiceError::NO_PHASE, what, errno);
  SetCloseOnFork(held, fd.get(), true);
  held.unlock();
  return HostFd(fd.Release());
}

HostFd& HostFd::operator=(HostFd&& other) noexcept {
  Close();
  fd_ = std::exchange(other.fd_, -1);
  mark_ = other.mark_;
  return *this;
}

void HostFd::Close() {
  if (get() >= 0) {
    const auto held = HoldOffFork();
    SetCloseOnFork(held, fd_, false);
    close(fd_);
  }
  fd_ = -1;
}

}  // namespace spotter::internal
