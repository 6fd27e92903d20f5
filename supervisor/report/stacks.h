// Gets stacks out of a service, through the capture library. `directory` is its working directory.

#pragma once

#include <optional>
#include <string>

#include "supervisor/process/process_tree.h"

namespace spotter::internal {

// Preloads the capture library into `launch`, which runs the file `program` and has its scratch
// directory set. Returns why the library cannot be preloaded, as a clause such as "it is linked
// statically", or else "".
std::string AddCapture(Launch& launch, const std::string& program, bool confine);

// Whether this kernel shows which user owns a TCP connection. If not, the library cannot guard a
// port.
bool CanTellUsersApart();

// Whether the library checked the user of the first connection to the service's `port`.
bool IsPortGuarded(const std::string& directory, int port);

// Whether the capture library has been loaded into the program that was started.
bool CaptureWasLoaded(const std::string& directory);

// Why the library was not loaded into `program` even though AddCapture() succeeded, as a clause.
std::string WhyCaptureWasNotLoaded(std::string program);

struct Crash {
  pid_t pid = 0;
  int signal = 0;
  // A capture::Origin.
  int origin = 0;
  // The process was the service or one of its wrappers, and not some child that they forked.
  bool in_chain = false;
  // The process was the service itself, so its end is the failure whatever its wrappers did next.
  bool is_service = false;
};

// The latest crash in the tree.
std::optional<Crash> ReadCrash(const std::string& directory);

// The value for ExitEvidence::python_exception.
std::optional<std::string> ReadPythonException(const std::string& directory);

// The latest crash's stack. Blocks while a helper symbolises it.
std::string CrashStack(const std::string& directory);

struct Stuck {
  std::string stack;
  // Someone had sent the service SIGSTOP.
  bool was_stopped = false;
};

// Finds where the service's threads are. The service never runs again afterwards. One that is
// written in Python is aborted, so that it prints its own frames.
Stuck FreezeAndLook(const std::string& directory, ProcessTree& tree);

}  // namespace spotter::internal
