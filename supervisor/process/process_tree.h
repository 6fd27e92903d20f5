#pragma once

#include <array>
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
  // From ChooseScratchPath(). It exists for as long as the tree does.
  std::string scratch;
  std::vector<std::string> scratch_entries;
  // The program gets this as kPassedFd.
  int passed_fd = -1;
  // A socket that gets a byte whenever a file in `scratch` may have changed.
  int watch_fd = -1;
  // Copies the output to the host's stderr as it comes.
  bool echo = false;
  // Standard input, output and error in place of the keeper's. It keeps no tail of these.
  std::array<int, 3> stdio_fds = {-1, -1, -1};
  // Puts the program in the host's process group, where it shares the terminal and its signals.
  bool foreground = false;
  // Every other signal starts with its default action.
  std::vector<int> ignored_signals;
  // Otherwise a SIGTERM that reaches the keeper stops the tree.
  bool host_handles_sigterm = false;
  // The tree is killed once it holds more bytes than this, unless it is 0.
  uint64_t memory_limit = 0;
  // It runs under SCHED_BATCH.
  bool batch = false;
  // The CPUs to pin it to, if any.
  std::vector<int> cpus;
  // The keeper holds these open for as long as any of the tree lives.
  std::vector<int> lease_fds;
  // Kept alive until the tree is stopped.
  std::shared_ptr<const void> companion;
};

// USAGE if it is empty or holds a NUL.
absl::Status ValidateCommand(const std::vector<std::string>& command);

// A program and its descendants, under a keeper. Destruction kills them at once.
// Thread-safe. In a forked child it may only be destroyed.
class ProcessTree {
 public:
  static absl::StatusOr<std::unique_ptr<ProcessTree>> Start(const Launch& launch);

  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;
  ~ProcessTree();

  pid_t pid() const { return pid_; }

  // The bytes that the tree holds now, as its limit counts them.
  uint64_t MeasureMemory() const;

  // Turns readable when the program ends, and stays so.
  int exit_fd() const { return keeper_.fd(); }

  // How the program ended, if it has. Never waits for that.
  std::optional<ProcessExit> Exit();

  // Begins what the next two do, so that several trees can end at once. Only the first grace
  // counts.
  void BeginStop(absl::Duration grace);

  // SIGTERM, then SIGKILL after the grace. Returns once the tree is gone, and keeps the scratch
  // directory.
  ProcessExit Terminate(absl::Duration grace);

  // The same, and returns once the scratch directory is gone too.
  ProcessExit Stop(absl::Duration grace);

 private:
  ProcessTree(KeeperLink keeper, std::string scratch);

  ProcessExit ReadExit(const Deadline& deadline);

  const ForkMark mark_;
  const KeeperLink keeper_;
  const std::string scratch_;
  pid_t pid_ = 0;

  Mutex mutex_;
  std::optional<ProcessExit> exit_;
  bool stop_begun_ = false;
  bool terminated_ = false;
  bool tree_gone_ = false;
  bool stopped_ = false;
  std::shared_ptr<const void> companion_;
};

}  // namespace spotter::internal
