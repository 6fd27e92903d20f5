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

// The host's handle to one keeper process. It owns the control socket, and must reap the keeper.
class KeeperLink {
 public:
  // Starts a keeper, which is the only kind of process that the host itself creates. The keeper
  // inherits the request's descriptors. The caller goes on to send it the request.
  static absl::StatusOr<KeeperLink> Spawn(KeeperRequest& request);

  // Has a template start a keeper, by passing a socket to it on `to_template`. The caller goes on
  // to send that keeper the request, and then its descriptors.
  static absl::StatusOr<KeeperLink> SpawnThrough(int to_template, const Deadline& deadline);

  int fd() const { return control_.get(); }
  pid_t pid() const { return keeper_.pid; }

  // False if the keeper has gone or the deadline passed.
  bool Send(std::string_view bytes, const Deadline& deadline) const;
  bool SendDescriptor(int descriptor, const Deadline& deadline) const;
  bool Receive(void* data, size_t size, const Deadline& deadline) const;

  // True if SIGKILL is known to have ended the keeper. That cannot be known in a host that ignores
  // SIGCHLD, or that reaps every child itself.
  bool WasKilled() const;

  // Reads the kMilestone that has arrived, and waits for the next, which it leaves unread. True if
  // that came in time, or if the keeper has gone. In that case this kills what the keeper left.
  bool AwaitNextMilestone(const Deadline& deadline) const;

  // Tells the keeper to exit, and reaps it. If an unkillable process holds it up, returns false and
  // leaves the reaping to a later Spawn(). Either way, fd() is readable afterwards.
  bool Join(const Deadline& deadline) const;

  // Kills the processes in the keeper's session. This is the clean-up when the keeper was killed.
  // A host that is PID 1 or a subreaper has adopted them, so it also waits to reap them.
  void KillSession(const Deadline& deadline) const;

 private:
  struct Identity {
    static Identity Of(pid_t pid);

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
