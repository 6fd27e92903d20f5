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
  cancelled_ = true;
  eventfd_write(event_->get(), 1);
  errno = interrupted_errno;
}

void Cancellation::Reset() {
  cancelled_ = false;
  eventfd_t count = 0;
  eventfd_read(event_->get(), &count);
}

}  // namespace spotter
