#pragma once

#include <sys/types.h>

#include <vector>

#include "base/process_table.h"

namespace spotter::internal {

// Finds the orphans of the keeper's tree where the kernel has no subreapers, as in older versions
// of gVisor. Such orphans go to PID 1, and so are no longer the keeper's descendants.
class Strays {
 public:
  // Makes this process a subreaper. If that works, the other methods do nothing. `owns_session`
  // says that the keeper's session holds only its tree, itself and any shield.
  explicit Strays(bool owns_session);

  // Remembers the present descendants. Call it before a signal that could orphan them.
  void Note();

  // Kills the processes that were noted, and the rest of the session. Call it once the keeper has
  // no children left. A process that left the session and was never noted survives.
  void Kill();

 private:
  const bool is_subreaper_;
  const bool owns_session_;
  std::vector<ProcessEntry> noted_;
};

}  // namespace spotter::internal
