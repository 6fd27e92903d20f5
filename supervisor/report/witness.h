#pragma once

#include <string>
#include <vector>

#include "supervisor/error/service_error.h"
#include "supervisor/host/cgroup.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {

// Gathers the evidence about one service's failure. Use it while the working directory exists.
class Witness {
 public:
  // A service is confined to loopback and to its owner, and any other program is not.
  enum Subject { kService, kAnyProgram };
  // Changes `launch` so that there will be evidence. `log_files` may be relative to its scratch.
  Witness(Launch& launch, std::vector<std::string> log_files, Subject subject = kService);

  // Why the service ended, with its stack if it crashed.
  ServiceError ExplainExit(ServiceError::Phase phase, std::string_view name, std::string_view when,
                           const ProcessExit& exit) const;

  // Why the service answered a call with an error. The service is still running.
  ServiceError ExplainRefusal(ServiceError::Phase phase, std::string_view name,
                              std::string_view method, const absl::Status& answer) const;

  // Whether the service itself has crashed, whatever its wrappers did next.
  bool ServiceHasCrashed() const;

  // Why the program gave no stack or was not confined, as a clause: "it is linked statically".
  std::string WhyNotCaptured() const;

  // Why other users of this machine can connect to `port`, as a clause, or "" if they cannot. The
  // port must have accepted a connection already.
  std::string WhyOpenToOtherUsers(int port) const;

  // Kills the tree. Adds its output, its logs and, if `error` is a timeout, where it was stuck.
  void KillAndCollect(ProcessTree& tree, ServiceError& error) const;

 private:
  void AddLogs(ServiceError& error) const;
  // If a child that the service forked has crashed, says so in the hint, once.
  void NoteCrashedChild(ServiceError& error) const;

  std::string program_;
  std::string directory_;
  std::vector<std::string> log_files_;
  OomCounter oom_;
  uint64_t memory_limit_;
  // What kept the capture library from being preloaded, or "".
  std::string obstacle_;
};

}  // namespace spotter::internal
