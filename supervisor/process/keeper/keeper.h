#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <set>
#include <vector>

#include "base/unique_fd.h"
#include "supervisor/process/keeper/directory_watch.h"
#include "supervisor/process/keeper/launch.h"
#include "supervisor/process/keeper/memory.h"
#include "supervisor/process/keeper/messages.h"
#include "supervisor/process/keeper/output.h"
#include "supervisor/process/keeper/strays.h"

namespace spotter::internal {

// The parent of one program and, as a subreaper, of its orphans. It handles events as follows:
//
//                    running                       stopping
//   program ends     report it, kill the rest      report it, SIGTERM to the orphans
//   over its limit   kill the tree                 kill the tree
//   no child left    wait for the host             finish
//   stop, SIGTERM    SIGTERM to the tree           -
//   grace ends       -                             finish
//   host dies        finish                        finish
//
// To finish, the keeper kills the tree and removes the scratch directory. If the host asked for the
// stop, the removal waits for its second StopCommand, so that it can read the files first.
class Keeper {
 public:
  // `signals` is a signalfd for SIGCHLD, SIGTERM, kParentDeathSignal and DirectoryWatch::kSignal.
  // Takes over the request's descriptors. `host` is the id of the keeper's parent, which may be a
  // shield or a template. If there is a `forked` child, it stands for the request's program.
  Keeper(pid_t host, UniqueFd control, UniqueFd signals, KeeperRequest request, ForkedChild forked);

  // Returns when nothing of the tree is left.
  void Run();

 private:
  using Clock = std::chrono::steady_clock;

  StartReport Start();
  // The handlers return false when the keeper should finish.
  bool HandleEvents();
  bool HandleSignal();
  bool HandleCommand();

  void AwaitSecondStop();
  void BeginStopping(std::chrono::milliseconds grace);
  std::vector<pid_t> Children() const;
  void AskChildrenToExit();
  // Signals the child's process group, or only the child if the host or keeper is in that group.
  void Signal(pid_t child, int signal) const;
  void KillTree();
  // Returns whether any child remains.
  bool Reap(bool block);
  void ReportExit(int wait_status);

  const pid_t host_;
  const UniqueFd control_;
  const UniqueFd signals_;
  const KeeperRequest request_;
  ForkedChild forked_;
  std::vector<UniqueFd> leases_;
  UniqueFd scratch_lock_;
  Strays strays_{/*owns_session=*/request_.process_group == 0};
  DirectoryWatch watch_;
  MemoryWatch memory_{request_.memory_limit};
  Echo echo_;
  Output stdout_{echo_};
  Output stderr_{echo_};

  // The program's process id, or 0 once it has ended.
  pid_t program_ = 0;
  bool forced_ = false;
  // The host has sent its first StopCommand, and has yet to send its second.
  bool stop_commanded_ = false;
  std::optional<Clock::time_point> grace_end_;
  std::set<pid_t> asked_to_exit_;
};

// The kernel sends this when the thread that started the keeper ends, even if the host lives on.
inline constexpr int kParentDeathSignal = SIGHUP;

}  // namespace spotter::internal
