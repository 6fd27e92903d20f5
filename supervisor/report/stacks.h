// Gets stacks out of a service, through the capture library. `directory` is its working directory.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "supervisor/error/evidence.h"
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

struct Captured {
  pid_t pid = 0;
  bool python = false;
};

// The processes from the outermost wrapper to the service.
std::vector<Captured> ReadChain(const std::string& directory);

struct Crash {
  // The path of the record, for Symbolize().
  std::string record;
  int signal = 0;
  Fault fault;
  // The process was the service or one of its wrappers, and not some child that they forked.
  bool in_chain = false;
  // The process was the service itself, so its end is the failure whatever its wrappers did next.
  bool is_service = false;
};

// The crashes of the service and its wrappers, innermost first, and then the latest of any other
// process.
std::vector<Crash> ReadCrashes(const std::string& directory);

// The service's limits as it last recorded them, or else this process's, which a child inherits.
ResourceLimits ReadLimits(const std::string& directory);

// The value for ExitEvidence::python_exception.
std::optional<std::string> ReadPythonException(const std::string& directory);

// Runs one of Spotter's own programs, and kills it if it has not ended by the `timeout`.
void RunHelper(std::string_view name, std::vector<std::string> arguments, absl::Duration timeout);

}  // namespace spotter::internal
