#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "supervisor/guest/host_fd.h"
#include "supervisor/guest/wait.h"
#include "supervisor/process/keeper/messages.h"

namespace spotter::internal {

// The host's hold on one keeper process: its control socket, and the duty to reap it.
class KeeperLink {
 public:
  // The keeper inherits the request's descriptors. The caller goes on to send it the request.
  static absl::StatusOr<KeeperLink> Spawn(KeeperRequest& request);

  int fd() const { return control_.get(); }
  pid_t pid() const { return keeper_.pid; }

  // False if the keeper has gone or the deadline passed.
  bool Send(std::string_view bytes, const Deadline& deadline) const;
  bool Receive(void* data, size_t size, const Deadline& deadline) const;

  // Dismisses the keeper and reaps it. If it is stuck behind a process that cannot be
  // killed, returns false and leaves the reaping to a later Spawn(). fd() is readable afterwards.
  bool Join(const Deadline& deadline) const;

  // Does what it can of the clean-up for a keeper that was itself killed.
  void KillSession() const;

 private:
  struct Identity {
    pid_t pid = 0;
    std::optional<uint64_t> start_time;

    // True if the host has reaped the keeper itself and its id has passed to another process.
    bool Reused() const;
    // True once there is nothing left to reap.
    bool Reap(int wait_flags) const;
  };
  struct Unreaped;

  KeeperLink(HostFd control, Identity keeper) : control_(std::move(control)), keeper_(keeper) {}

  HostFd control_;
  Identity keeper_;
};

}  // namespace spotter::internal
