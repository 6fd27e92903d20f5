#pragma once

#include <atomic>
#include <mutex>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/frame.h"
#include "supervisor/guest/host_fd.h"

namespace spotter::internal {

// The client side of the frame transport. Each call in flight has its own socket and runs on its
// caller's thread, so calls never queue behind one another. Thread-safe.
class Channel {
 public:
  // `offered` is the socket that was passed to the service. Its greeting must have been read.
  explicit Channel(HostFd offered) : offered_(std::move(offered)) {}

  // Blocks until `socket` is ready for the poll() `events`. An error aborts the call.
  using Wait = absl::FunctionRef<absl::Status(int socket, int events)>;

  // Fails as frames::Send and frames::Receive do, with `wait`'s error, or with a SYSTEM
  // ServiceError if nothing could be sent.
  absl::StatusOr<frames::Frame> Call(frames::Method method, std::string_view request, Wait wait);

 private:
  absl::StatusOr<HostFd> TakeSocket(Wait wait);

  const HostFd offered_;
  std::atomic<uint32_t> last_call_id_ = 0;
  std::mutex mutex_;
  // Idle sockets. The newest is reused first, so consecutive calls reach the same service thread.
  std::vector<HostFd> idle_;
};

}  // namespace spotter::internal
