#pragma once

#include <atomic>
#include <mutex>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/frame.h"
#include "supervisor/guest/host_fd.h"

namespace spotter::internal {

// The calling end of frames. Each call in flight has a socket to itself and runs on its caller's
// thread, so calls never queue behind one another. Thread-safe.
class Channel {
 public:
  // `offered` has delivered its greeting.
  explicit Channel(HostFd offered) : offered_(std::move(offered)) {}

  // Blocks until `socket` is ready for these poll() events. Its error ends the call.
  using Wait = absl::FunctionRef<absl::Status(int socket, int events)>;

  // Fails as frames::Send and frames::Receive do, with `wait`'s error, or with a SYSTEM
  // ServiceError if nothing could be sent.
  absl::StatusOr<frames::Frame> Call(frames::Method method, std::string_view request, Wait wait);

 private:
  absl::StatusOr<HostFd> TakeSocket(Wait wait);

  const HostFd offered_;
  std::atomic<uint32_t> last_call_id_ = 0;
  std::mutex mutex_;
  // Used newest first, so that calls in sequence meet the same thread of the service.
  std::vector<HostFd> idle_;
};

}  // namespace spotter::internal
