#include "supervisor/guest/cancellation.h"

#include <sys/eventfd.h>

#include <cerrno>
#include <utility>

#include "base/status_macros.h"
#include "supervisor/guest/host_fd.h"

namespace spotter {

using internal::HostFd;

absl::StatusOr<std::shared_ptr<Cancellation>> Cancellation::Create() {
  ASSIGN_OR_RETURN(HostFd event, HostFd::EventFd());
  return std::shared_ptr<Cancellation>(
      new Cancellation(std::make_unique<HostFd>(std::move(event))));
}

Cancellation::Cancellation(std::unique_ptr<HostFd> event) : event_(std::move(event)) {}

Cancellation::~Cancellation() = default;

void Cancellation::Cancel() {
  const int interrupted_errno = errno;
  ++pending_;
  eventfd_write(event_->get(), 1);
  errno = interrupted_errno;
}

void Cancellation::Reset() {
  eventfd_t count = 0;
  if (eventfd_read(event_->get(), &count) == 0) pending_ -= count;
}

}  // namespace spotter
