#include "supervisor/channel/channel.h"

#include <utility>

#include "base/status_macros.h"

namespace spotter::internal {

absl::StatusOr<frames::Frame> Channel::Call(frames::Method method, std::string_view request,
                                            Wait wait) {
  ASSIGN_OR_RETURN(HostFd socket, TakeSocket(wait));
  const auto wait_here = [&](int events) { return wait(socket.get(), events); };
  const frames::Header header{.call_id = ++last_call_id_, .method = method};
  RETURN_IF_ERROR(frames::Send(socket.get(), header, request, wait_here));
  ASSIGN_OR_RETURN(frames::Frame reply, frames::Receive(socket.get(), wait_here));
  if (reply.header.call_id != header.call_id || reply.header.method != method) {
    return absl::DataLossError("the reply to some other call");
  }
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(socket));
  return reply;
}

absl::StatusOr<HostFd> Channel::TakeSocket(Wait wait) {
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    HostFd socket = std::move(idle_.back());
    idle_.pop_back();
    return socket;
  }
  ASSIGN_OR_RETURN(auto ends, HostFd::SocketPair(ServiceError::CALL));
  RETURN_IF_ERROR(frames::SendSocket(offered_.get(), ends.second.get(),
                                     [&](int events) { return wait(offered_.get(), events); }));
  return std::move(ends.first);
}

}  // namespace spotter::internal
