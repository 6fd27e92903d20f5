#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/guest/sync.h"
#include "supervisor/process/keeper/messages.h"
#include "supervisor/process/keeper_link.h"
#include "supervisor/process/process.h"
#include "supervisor/process/variables.h"

namespace spotter::internal {

struct Launch {
  std::vector<std::string> command;
  // The whole environment.
  Variables variables;
  std::string directory;
  // A path from ChooseScratchPath(). The directory exists for as long as the tree does.
  std::string scratch;
  std::vector<std::string> scratch_entries;
  // The program gets this as kPassedFd.
  int passed_fd = -1;
  // A socket that gets a byte whenever a file in `scratch` may have changed.
  int watch_fd = -1;
  // Copies the output to the host's stderr as it comes.
  bool echo = false;
  // Replacements for /dev/null and the keeper's two pipes. Redirected output is not kept in a tail.
  std::array<int, 3> stdio_fds = {-1, -1, -1};
  // Puts the program in the host's process group, where it shares the terminal and its signals.
  bool foreground = false;
  // Signals that the program starts out ignoring. All others have their default action.
  std::vector<int> ignored_signals;
  // If false, a SIGTERM that reaches the keeper stops the tree.
  bool host_handles_sigterm = false;
  // The tree is killed once it holds more bytes than this, unless it is 0.
  uint64_t memory_limit = 0;
  // Runs the program under SCHED_BATCH.
  bool batch = false;
  // Sets frames::kSpinVariable, if the child is a service.
  bool may_spin = false;
  // The CPUs to pin the program to, if any.
  std::vector<int> cpus;
  // The keeper holds these open for as long as any of the tree lives.
  std::vector<int> lease_fds;
  // An object that the program needs, such as its Xvfb. It is kept alive until the tree is stopped.
  std::shared_ptr<const void> companion;
  // If it is not -1, the template at the other end of this socket forks the program, which then has
  // the template's arguments, variables and current directory.
  int template_fd = -1;
};

// Fails with USAGE if the command is empty or holds a NUL.
absl::Status ValidateCommand(const std::vector<std::string>& command);

// A program and its descendants, under a keeper. Destruction kills them at once.
// Thread-safe. In a forked child it may only be destroyed.
class ProcessTree {
 public:
  // `for_template` limits only the wait for a template to fork.
  static absl::StatusOr<std::unique_ptr<ProcessTree>> Start(
      const Launch& launch, const Deadline& for_template = Deadline(absl::InfiniteDuration()));

  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;
  ~ProcessTree();

  pid_t pid() const { return pid_; }

  // The bytes that the tree holds now, measured in the same way as for Launch::memory_limit.
  uint64_t MeasureMemory() const;

  // Turns readable when the program ends. It stays so, except while Terminate() or Stop() waits.
  int exit_fd() const { return keeper_.fd(); }

  // How the program ended, if it has. Never waits for that.
  std::optional<ProcessExit> Exit();

  // Gives up the tree's leases and memory limit, for a program that has become a template.
  void KeepAsTemplate();

  // Starts to stop the tree without waiting, so that several trees can stop in parallel. Only the
  // first call's grace period counts.
  void BeginStop(absl::Duration grace);

  // Sends SIGTERM, then SIGKILL after `grace`, and waits for the tree. Keeps the scratch directory.
  ProcessExit Terminate(absl::Duration grace);

  // Like Terminate(), but also waits for the scratch directory to be removed.
  ProcessExit Stop(absl::Duration grace);

 private:
  ProcessTree(KeeperLink keeper, std::string scratch);

  ProcessExit ReadExit(const Deadline& deadline);

  const ForkMark mark_;
  const KeeperLink keeper_;
  std::string scratch_;
  pid_t pid_ = 0;

  // Terminate() has read the program's exit, so Exit() need not trust the socket to be readable.
  std::atomic<bool> exit_seen_ = false;
  Mutex mutex_;
  std::optional<ProcessExit> exit_;
  bool stop_begun_ = false;
  bool terminated_ = false;
  bool tree_gone_ = false;
  bool stopped_ = false;
  std::shared_ptr<const void> companion_;
};

}  // namespace spotter::internal
