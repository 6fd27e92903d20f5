#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "supervisor/guest/cancellation.h"

namespace spotter {

// Changes to the host's environment, for one child. std::nullopt unsets a variable.
using VariableChanges = std::map<std::string, std::optional<std::string>>;

struct ProcessOptions {
  // Required. Never passed through a shell. A name with no slash is looked up on the child's PATH.
  std::vector<std::string> command;
  VariableChanges variables;
  // The child's current directory. Empty means the host's.
  std::string directory;
  // The time between SIGTERM and SIGKILL. Zero kills at once.
  absl::Duration stop_grace = absl::Seconds(2);
};

struct ProcessExit {
  // Either an exit code, or a signal that is not 0.
  std::optional<int> exit_code;
  int signal = 0;
  // Spotter ended it with SIGKILL.
  bool forced = false;
  // The last 16 KiB of each stream, as raw bytes.
  std::string stdout_tail;
  std::string stderr_tail;
  // The bytes that its tree held, if Spotter killed it for passing a memory limit.
  uint64_t excess_memory = 0;
};

// Any program, with all its descendants. The tree ends when the program does, when this object is
// destroyed, and when the host dies, even by SIGKILL. Its standard input is /dev/null.
//
// Thread-safe. In a forked child of the host, calls fail with CLOSED and destruction does nothing.
class Process {
 public:
  // Returns once the program has been executed. On failure no process remains.
  //   PROGRAM_NOT_FOUND, NOT_EXECUTABLE, BAD_INTERPRETER, SYSTEM, USAGE.
  static absl::StatusOr<Process> Start(const ProcessOptions& options);

  // A moved-from Process may only be assigned to or destroyed.
  Process(Process&&) noexcept;
  Process& operator=(Process&&) noexcept;
  ~Process();

  pid_t pid() const;
  bool running() const;

  // Waits for the program to end. After TIMED_OUT or CANCELLED it is still running.
  absl::StatusOr<ProcessExit> Wait(absl::Duration timeout,
                                   const Cancellation* cancellation = nullptr);

  // Sends SIGTERM, then SIGKILL after the grace. Returns once the tree is gone, or five seconds
  // later if the kernel cannot kill it. May be repeated.
  absl::StatusOr<ProcessExit> Stop();

 private:
  struct State;
  explicit Process(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace spotter
