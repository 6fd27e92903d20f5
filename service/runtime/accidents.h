// Guards against three accidents in a session's code: forking and returning in the child, closing
// the runtime's descriptors, and leaving children running. Hostile code can evade the guards.

#pragma once

#include <poll.h>
#include <sys/types.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace spotter::runtime {

// Thread-safe, once Watch() has returned.
class ProcessGuard {
 public:
  // Notes the descriptors that the runtime needs: these two, stdout and stderr.
  void Watch(int offered, int stop_fd, std::string working_dir);

  // Ends a forked child that has returned to the runtime, before it can answer for its parent.
  void ExitIfForked() const;

  // Ends the process if a watched descriptor has been closed, and leaves word of that for the host.
  void ExitIfDescriptorsClosed() const;

 private:
  const pid_t pid_ = getpid();
  std::vector<pollfd> watched_;
  int offered_ = -1;
  // The offered socket's identity, which shows if its descriptor was closed and then reused.
  std::string offer_;
  std::string working_dir_;
};

// Finds the child processes that a step leaves behind. Thread-safe.
class ChildWatch {
 public:
  // Makes this process adopt its orphaned descendants, so that a daemon is found too.
  ChildWatch();

  // Spans one call on a session. Every such call needs one, so that overlaps are known.
  class Call {
   public:
    explicit Call(ChildWatch& watch);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { --watch_.in_flight_; }

    // Returns a ReplaceService() error that names the children that are new since the call began.
    // If another call has overlapped this one, they may be that call's, and so the result is OK.
    absl::Status CheckForNewChildren() const;

   private:
    ChildWatch& watch_;
    const uint64_t number_;
    const bool began_alone_;
    const std::vector<pid_t> children_;
  };

 private:
  std::atomic<uint64_t> calls_begun_ = 0;
  std::atomic<int> in_flight_ = 0;
};

}  // namespace spotter::runtime
